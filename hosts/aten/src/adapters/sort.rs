//! The sort family's adapters. Our results are always stable and sorted, which PyTorch allows whatever was asked.

use gemcut_runtime::{DType, Value};

use crate::call::Decline::Unsupported;
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

pub(crate) fn sort<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match call.args {
        [input, dim, descending] | [input, Value::Bool(_), dim, descending] => {
            Ok(Adapted::new(&[*input, *dim, *descending]))
        }
        _ => Err(Unsupported("`stable` is neither true nor false")),
    }
}

pub(crate) fn topk<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match call.tensor(0)?.dtype {
        DType::Bool => Err(Unsupported("PyTorch has no topk of bools")),
        _ => Ok(Adapted::new(&call.args[..4])),
    }
}
