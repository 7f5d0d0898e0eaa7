//! The adapters of the overloads that take lists. What they decline, PyTorch does one tensor at a time.

use gemcut_ops::pointwise::{Entry, Role};
use gemcut_runtime::{DType, Value, View};

use super::common::{OUT_OF_RANGE, fits, is_plainly_row_major, tensors};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

fn is_dense(view: &View<'_>) -> bool {
    let span = view
        .shape
        .iter()
        .zip(view.strides)
        .map(|(&size, &stride)| size.saturating_sub(1) * stride as usize)
        .sum::<usize>();
    span + 1 == view.shape.iter().product::<usize>()
}

/// The length of each of `count` lists. Their tensors must hold floats of one dtype, and be laid out as the first list's.
fn length_of(call: &AtenCall<'_>, count: usize) -> Result<usize, Decline> {
    let (length, Some(Value::Tensor(first))) = (call.list.len() / count, call.list.first()) else {
        return Err(Invalid("the list is empty"));
    };
    let suits = |(own, like): (&Value<'_>, &Value<'_>)| match (own, like) {
        (Value::Tensor(own), Value::Tensor(like)) => {
            (own.dtype, own.shape, own.strides) == (first.dtype, like.shape, like.strides)
        }
        (own, _) => own.number().is_some(),
    };
    let (firsts, others) = call.list.split_at(length);
    let is_plain = tensors(firsts).all(|view| view.dtype == first.dtype && (is_dense(view) || view.shape.contains(&0)));
    match first.dtype.is_float() && is_plain && others.iter().zip(firsts.iter().cycle()).all(suits) {
        true => Ok(length),
        false => Err(Unsupported("the tensors are not dense, laid out alike, and of one float dtype")),
    }
}

/// Each argument is a list, or stands for every item. Those that the op lacks are left out.
pub(crate) fn pointwise<'a>(call: &AtenCall<'a>, formula: &Entry, is_in_place: bool) -> Adaptation<'a> {
    let is_list = |arg: &&Value<'_>| matches!(arg, Value::None);
    let length = length_of(call, call.args.iter().filter(is_list).count())?;
    let dtype = tensors(call.list).next().ok_or(Invalid("the list is empty"))?.dtype;
    if tensors(call.args).any(|view| view.dtype != dtype || !view.shape.is_empty()) {
        return Err(Unsupported("a single tensor is not 0-d, or is of another dtype"));
    }
    let is_unusual = |view: &View<'_>| view.shape.contains(&1) && !is_plainly_row_major(view);
    if !is_in_place && !call.on_gpu && !call.on_own_device && tensors(call.list).any(is_unusual) {
        return Err(Unsupported("PyTorch's devices differ on strides of sizes of 1"));
    }
    let given = &call.args[..call.args.len().min(formula.operands.len())];
    let is_unfit = |(number, kind): (_, DType)| kind == DType::Bool || !fits(number, dtype);
    if given.iter().chain(call.list).filter_map(Value::number).any(is_unfit) {
        return Err(OUT_OF_RANGE);
    }
    let mut adapted = Adapted::new(&[]);
    adapted.args.reserve(length * formula.operands.len());
    for item in 0..length {
        let mut lists = call.list.iter().skip(item).step_by(length);
        adapted.args.extend(given.iter().map(|arg| *if is_list(&arg) { lists.next().unwrap_or(arg) } else { arg }));
        // `_foreach_zero_` has no value.
        let rest = formula.operands[given.len()..].iter();
        adapted.args.extend(rest.map(|operand| if operand.1 == Role::Setting { Value::None } else { Value::Int(0) }));
    }
    adapted.into.extend(tensors(&call.list[..length]).filter(|_| is_in_place).copied());
    Ok(adapted)
}

pub(crate) fn reduction<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    length_of(call, 1)?;
    let mut adapted = Adapted::new(&call.args[1..]);
    adapted.args.extend_from_slice(call.list);
    Ok(adapted)
}

/// `kept` are the lists that the op takes, of the `count` that the call has. It writes the first `written` of those.
fn with_lists<'a>(
    call: &AtenCall<'a>,
    op: usize,
    settings: &[Value<'a>],
    count: usize,
    kept: &[usize],
    written: usize,
) -> Adaptation<'a> {
    let (mut adapted, length) = (Adapted { op, ..Adapted::new(settings) }, call.list.len() / count);
    for item in 0..length {
        let first = adapted.args.len();
        adapted.args.extend(kept.iter().map(|list| call.list[list * length + item]));
        let view = |value: &Value<'a>| if let Value::Tensor(view) = value { Some(*view) } else { None };
        adapted.into.extend(adapted.args[first..first + written].iter().filter_map(view));
    }
    Ok(adapted)
}

pub(crate) fn adam<'a>(call: &AtenCall<'a>, is_decoupled: bool) -> Adaptation<'a> {
    let [lr, beta1, beta2, decay, eps, Value::Bool(amsgrad), maximize, scale, found_inf] = call.args[6..] else {
        return Err(Unsupported("an argument is missing"));
    };
    let settings = [lr, decay, maximize, scale, found_inf, beta1, beta2, eps, Value::Bool(is_decoupled)];
    let kept: &[usize] = if amsgrad { &[0, 1, 2, 3, 4, 5] } else { &[0, 1, 2, 3, 5] };
    with_lists(call, amsgrad.into(), &settings, 6, kept, kept.len() - 1)
}

pub(crate) fn sgd<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let [decay, momentum, lr, dampening, nesterov, maximize, is_first_step, scale, found_inf] = call.args[3..] else {
        return Err(Unsupported("an argument is missing"));
    };
    let has_momentum = !matches!(momentum, Value::Float(0.0));
    let settings = [lr, decay, maximize, scale, found_inf, momentum, dampening, nesterov, is_first_step];
    let kept = &[0, 1, 2][..2 + usize::from(has_momentum)];
    with_lists(call, has_momentum.into(), &settings, 3, kept, kept.len())
}
