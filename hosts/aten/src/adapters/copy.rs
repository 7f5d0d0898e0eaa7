//! The copy family's overloads.

use gemcut_runtime::{DType, Value, View, wrap_dim};

use super::pointwise::fits;
use crate::overload::{Adapted, AtenCall, Decline, Forms, Scratch, layout_of, unchanged};
use gemcut_ops::common::strides::is_channels_last;

/// Past this, PyTorch's launches, which hold more tensors than ours, are fewer.
const LONGEST_FAST_LIST: usize = 32;

pub(super) fn forms() -> Vec<Forms> {
    let is_short = |call: &AtenCall<'_>| call.list.len() <= LONGEST_FAST_LIST;
    vec![
        Forms::new("arange arange.start arange.start_step", &["arange"], arange),
        Forms::new("cat cat.out", &["cat"], cat).fast_when(is_short),
        Forms::new("stack", &["cat"], stack).fast_when(is_short),
        Forms::new("constant_pad_nd", &["constant_pad_nd"], constant_pad_nd),
        Forms::new("flip", &["flip"], unchanged),
        Forms::new("select_backward", &["select_backward"], unchanged).function("select"),
        Forms::new("select_scatter", &["select_scatter"], scatter).fast_on_cpu_when(|_| true),
        Forms::new("slice_backward", &["slice_backward"], unchanged).function("slice"),
        Forms::new("slice_scatter", &["slice_scatter"], scatter),
        Forms::new("tril tril_ tril.out", &["tril"], unchanged),
        Forms::new("triu triu_ triu.out", &["triu"], unchanged),
    ]
}

fn arange<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let numbers = &call.args[..call.args.iter().take_while(|arg| arg.number().is_some()).count()];
    let [start, end, step] = match *numbers {
        [end] => [Value::Int(0), end, Value::Int(1)],
        [start, end] => [start, end, Value::Int(1)],
        [start, end, step] => [start, end, step],
        _ => return Err("the bounds are not numbers"),
    };
    let is_whole = numbers.iter().all(|number| matches!(number, Value::Int(_)));
    let dtype = call.dtype().unwrap_or(if is_whole { DType::I64 } else { call.default_dtype });
    Ok(Adapted::new(&[start, end, step, Value::DType(dtype)]))
}

fn cat<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let mut adapted = Adapted::new(&call.args[1..]);
    adapted.args.extend_from_slice(call.list);
    Ok(adapted)
}

/// What this declines, PyTorch turns into a call of `cat`.
fn stack<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let (&[Value::Tensor(first), ..], Value::Int(dim)) = (call.list, call.args[1]) else {
        return Err("there are no tensors");
    };
    let dim = wrap_dim("dim", dim, first.shape.len() + 1).or(Err("the dimension is out of range"))?;
    (scratch.shape, scratch.strides) = (first.shape.into(), first.strides.into());
    scratch.shape.insert(dim, 1);
    // A new last dimension has stride 1 in PyTorch too, which matters to the memory format.
    scratch.strides.insert(dim, 1);
    let (shape, strides) = (&scratch.shape[..], &scratch.strides[..]);
    if is_channels_last(first.shape, first.strides) || is_channels_last(shape, strides) {
        return Err("the result may be channels-last");
    }
    let mut adapted = Adapted::new(&[Value::Int(dim as i64)]);
    for tensor in call.list {
        match tensor {
            Value::Tensor(own) if (own.shape, own.strides) == (first.shape, first.strides) => {
                adapted.args.push(Value::Tensor(View::new(own.device, own.data, own.dtype, shape, strides)))
            }
            _ => return Err("the tensors' shapes or strides differ"),
        }
    }
    Ok(adapted)
}

fn constant_pad_nd<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let dtype = call.tensor(0)?.dtype;
    match call.args[2].number() {
        Some((value, _)) if fits(value, dtype) => unchanged(call, scratch),
        _ => Err("a number is outside the range of the dtype"),
    }
}

/// Unless the input repeats itself, PyTorch copies all of its storage, gaps included, and programs can see that.
fn scatter<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let input = call.tensor(0)?;
    let repeats = input.shape.iter().zip(input.strides).any(|(&size, &stride)| size > 1 && stride == 0);
    match repeats || (call.spans_storage && layout_of(&input)?.is_dense()) {
        true => unchanged(call, scratch),
        false => Err("the input is a part of a larger tensor, whose layout PyTorch's result keeps"),
    }
}
