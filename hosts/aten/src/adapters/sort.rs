//! The sort family's overloads. Our results are always stable and sorted, which PyTorch allows whatever was asked.

use gemcut_runtime::{DType, Value};

use crate::overload::{Adapted, AtenCall, Decline, Forms, Scratch};

pub(super) fn forms() -> Vec<Forms> {
    vec![
        Forms::new("sort sort.values sort.stable sort.values_stable", &["sort"], sort)
            .fast_when(sort_is_fast)
            .fast_on_cpu_when(|call| call.is_along_long_rows(call.args.len() - 2)),
        Forms::new("topk topk.values", &["topk"], topk)
            .fast_when(topk_is_fast)
            .fast_on_cpu_when(|call| matches!(call.args[1], Value::Int(..=64)) && call.is_along_long_rows(2)),
    ]
}

fn sort<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match call.args {
        [input, dim, descending] | [input, Value::Bool(_), dim, descending] => {
            Ok(Adapted::new(&[*input, *dim, *descending]))
        }
        _ => Err("`stable` is neither true nor false"),
    }
}

fn topk<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match call.tensor(0)?.dtype {
        DType::Bool => Err("PyTorch has no topk of bools"),
        _ => Ok(Adapted::new(&call.args[..4])),
    }
}

/// The input's dtype, and the length of its lines along the dimension that argument `position` names.
fn line(call: &AtenCall<'_>, position: usize) -> Option<(DType, usize)> {
    let (input, &Value::Int(dim)) = (call.tensor(0).ok()?, call.args.get(position)?) else { return None };
    Some((input.dtype, input.shape[dim.checked_rem_euclid(input.shape.len() as i64)? as usize]))
}

/// Our passes grow with the length, and a radix sort's with the bytes in a key. PyTorch has a fast one for lines that it
/// takes one at a time on a GPU, and for a vector of integers on a CPU, where it uses every thread.
fn sort_is_fast(call: &AtenCall<'_>) -> bool {
    let Some((dtype, length)) = line(call, call.args.len() - 2) else { return true };
    let is_lone = length == call.largest();
    length <= if is_lone { dtype.size() << 16 } else { 1 << 19 }
}

/// On a GPU, PyTorch selects by radix, whose cost does not grow with k.
fn topk_is_fast(call: &AtenCall<'_>) -> bool {
    let (Some((_, length)), Value::Int(k)) = (line(call, 2), call.args[1]) else { return true };
    k <= 128 || length <= 2048 || call.largest() <= 1 << 16
}
