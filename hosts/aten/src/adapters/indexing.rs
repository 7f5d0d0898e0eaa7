//! The indexing family's overloads.

use gemcut_runtime::{DType, Value, View};

use crate::overload::{Adapted, AtenCall, Decline, Forms, Setting, descends};

pub(super) fn forms() -> Vec<Forms> {
    let scatter = "scatter.src scatter_.src scatter.src_out scatter.value scatter_.value scatter.value_out";
    let fill = "index_fill.int_Scalar index_fill_.int_Scalar index_fill.int_Tensor index_fill_.int_Tensor";
    vec![
        served("embedding", &["embedding"], |call| leading(call, 2)).function("nn.functional.embedding"),
        served("embedding_dense_backward", &["embedding_dense_backward"], |call| match call.args {
            [.., Value::Bool(false)] => leading(call, 4),
            _ => Err("gradients are to be scaled by frequency"),
        })
        .function("nn.functional.embedding")
        .fast_when(embedding_backward_is_fast),
        served("gather gather.out", &["gather"], |call| leading(call, 3)),
        served("index_select index_select.out", &["index_select"], |call| leading(call, 3)),
        served("take take.out", &["take"], |call| with_i64(call, 1, 2)),
        served("index.Tensor", &["index"], index).function("__getitem__"),
        served(scatter, &["scatter"], |call| leading(call, 4)).fast_when(elements_are_fast),
        served("scatter_add scatter_add_ scatter_add.out", &["scatter_add"], |call| leading(call, 4))
            .fast_when(elements_are_fast),
        served("index_add index_add_ index_add.out", &["index_add"], |call| leading(call, 5))
            .fast_when(slices_are_fast),
        served("index_copy index_copy_ index_copy.out", &["index_copy"], |call| with_i64(call, 2, 4))
            .fast_when(slices_are_fast),
        served(fill, &["index_fill"], |call| with_i64(call, 2, 4)).fast_when(slices_are_fast),
        served("index_put index_put_ _index_put_impl_", &["index_put"], index_put).fast_when(put_is_fast),
        served("nll_loss_forward nll_loss_forward.output", &["nll_loss_forward"], |call| match *call.args {
            [Value::Tensor(input), _, _, Value::Int(1), _] if call.on_gpu && input.shape.len() == 1 => {
                Err("on a GPU, PyTorch has its own rule for the mean of one ignored target")
            }
            _ => with_i64(call, 1, 5),
        })
        .function("nn.functional.nll_loss"),
        served("nll_loss_backward nll_loss_backward.grad_input", &["nll_loss_backward"], |call| with_i64(call, 2, 7))
            .function("nn.functional.nll_loss"),
    ]
}

fn served(names: &str, op: &[&'static str], adapt: for<'a> fn(&AtenCall<'a>) -> Result<Adapted<'a>, Decline>) -> Forms {
    Forms::new(names, op, move |call, _| {
        match tensors(call.args).chain(tensors(call.list)).any(|view| view.shape.contains(&0)) {
            true => Err("a tensor is empty, for which PyTorch skips some checks and adds others"),
            false => adapt(call),
        }
    })
}

fn tensors<'a>(values: &'a [Value<'a>]) -> impl Iterator<Item = &'a View<'a>> {
    values.iter().filter_map(|value| if let Value::Tensor(view) = value { Some(view) } else { None })
}

/// The first `count` arguments are the op's. A number after `(input, dim, index)` becomes an element.
fn leading<'a>(call: &AtenCall<'a>, count: usize) -> Result<Adapted<'a>, Decline> {
    let (args, dtype) = (&call.args[..count], call.tensor(0)?.dtype);
    if let [_, Value::Int(_), Value::Tensor(_), .., last] = args
        && let Some((number, _)) = last.number()
    {
        let (held, given) = (dtype.round(number), number.to_f64());
        let is_in_range = match dtype.is_float() {
            true => {
                !given.is_finite() || held.to_f64() == given || dtype.round((2.0 * given).into()).to_f64().is_finite()
            }
            false => {
                held == number
                    || given.abs() < 1e15 && held.to_f64() == given.trunc() && given >= held.to_f64().min(0.0)
            }
        };
        if !is_in_range {
            return Err("a number may be outside the range of the dtype");
        }
    }
    Ok(Adapted::new(args))
}

fn with_i64<'a>(call: &AtenCall<'a>, index: usize, count: usize) -> Result<Adapted<'a>, Decline> {
    if call.tensor(index)?.dtype == DType::I64 { leading(call, count) } else { Err("the indices are not i64") }
}

fn with_list<'a>(call: &AtenCall<'a>, first: &[Value<'a>]) -> Result<Adapted<'a>, Decline> {
    if tensors(call.list).any(|view| matches!(view.dtype, DType::Bool | DType::U8)) {
        return Err("a mask must be counted first, which needs a wait");
    }
    let mut adapted = Adapted::new(first);
    adapted.args.extend_from_slice(call.list);
    Ok(adapted)
}

fn index<'a>(call: &AtenCall<'a>) -> Result<Adapted<'a>, Decline> {
    let may_copy =
        call.on_gpu && tensors(call.list).count() > 1 || tensors(call.list).any(|view| view.dtype != DType::I64);
    if may_copy && !tensors(call.args).chain(tensors(call.list)).all(descends) {
        return Err("PyTorch may copy the indices, which changes the result's strides");
    }
    with_list(call, &call.args[..1])
}

fn index_put<'a>(call: &AtenCall<'a>) -> Result<Adapted<'a>, Decline> {
    with_list(call, &[call.args[0], call.args[2], call.args[3]])
}

/// The sizes that decide the speed of a write. Columns that are apart in memory are as slow as lists, and count so.
struct Work {
    lists: usize,
    list: usize,
    slots: usize,
    columns: usize,
}

impl Work {
    /// For one list into `input`, whose closest slots are `apart` elements from each other.
    fn of_slices(input: &View<'_>, list: usize, slots: usize, apart: usize) -> Self {
        let slice = count(input) / slots;
        let columns = apart.clamp(1, slice);
        Self { lists: slice / columns, list, slots, columns }
    }
    /// PyTorch's atomics beat a scan of long lists of narrow rows, and a thread that adds very many rows alone.
    fn is_fast(&self, call: &AtenCall<'_>, pytorch_sorts: bool) -> bool {
        let entries = self.lists.saturating_mul(self.list);
        let longest = if pytorch_sorts || (call.setting)(Setting::Deterministic) { 16384 } else { 1024 };
        let is_short = self.list <= longest && entries <= if longest > 1024 { 65536 } else { 16384 };
        self.list / 32 <= self.slots && (is_short || self.columns >= 256 && self.list <= 65536)
    }
}

fn count(view: &View<'_>) -> usize {
    view.shape.iter().product()
}

/// The size or stride at `dim`, which has not been checked.
fn along<T: Copy>(values: &[T], dim: i64) -> Option<T> {
    values.get(dim.rem_euclid(values.len().max(1) as i64) as usize).copied()
}

fn elements_are_fast(call: &AtenCall<'_>) -> bool {
    let [Value::Tensor(input), Value::Int(dim), Value::Tensor(index), ..] = call.args else { return false };
    let distinct: usize = index.shape.iter().zip(index.strides).filter(|dim| *dim.1 != 0).map(|dim| dim.0).product();
    let list = along(index.shape, *dim).unwrap_or(1);
    let lists = distinct.div_ceil(list);
    Work { lists, list, slots: along(input.shape, *dim).unwrap_or(1), columns: count(index) / (lists * list) }
        .is_fast(call, false)
}

fn slices_are_fast(call: &AtenCall<'_>) -> bool {
    let [Value::Tensor(input), Value::Int(dim), Value::Tensor(index), ..] = call.args else { return false };
    let apart = along(input.strides, *dim).unwrap_or(1).unsigned_abs();
    Work::of_slices(input, count(index), along(input.shape, *dim).unwrap_or(1), apart).is_fast(call, false)
}

fn put_is_fast(call: &AtenCall<'_>) -> bool {
    let [Value::Tensor(input), _, _, Value::Bool(adds), ..] = call.args else { return false };
    let chosen = (0..input.shape.len()).filter(|&dim| matches!(call.list.get(dim), Some(Value::Tensor(_))));
    let slots = chosen.clone().map(|dim| input.shape[dim]).product();
    let apart = chosen.map(|dim| input.strides[dim].unsigned_abs()).min().unwrap_or(1);
    let back = |view: &View<'_>, dim: usize| view.shape.iter().rev().nth(dim).copied().unwrap_or(1);
    let rank = tensors(call.list).map(|view| view.shape.len()).max().unwrap_or(0);
    let list =
        (0..rank).filter_map(|dim| tensors(call.list).map(|view| back(view, dim)).max()).fold(1, usize::saturating_mul);
    Work::of_slices(input, list, slots, apart).is_fast(call, *adds)
}

fn embedding_backward_is_fast(call: &AtenCall<'_>) -> bool {
    let [Value::Tensor(grad), Value::Tensor(indices), Value::Int(slots), ..] = call.args else { return false };
    Work { lists: 1, list: count(indices), slots: *slots as usize, columns: along(grad.shape, -1).unwrap_or(1) }
        .is_fast(call, count(indices) > 3072)
}
