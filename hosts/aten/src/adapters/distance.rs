//! The adapters of the overloads by which `torch.cdist` arrives.

use gemcut_runtime::{Value, broadcast_shapes};

use crate::call::Decline::{Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

pub(crate) fn forward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match call.args {
        [x1, x2, p, Value::None | Value::Int(0..=2)] => Ok(Adapted::new(&[*x1, *x2, *p])),
        _ => Err(Invalid("the compute mode is unknown")),
    }
}

pub(crate) fn euclidean<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    Ok(Adapted::new(&[call.args[0], call.args[1], Value::Float(2.0)]))
}

/// PyTorch gives `x1`'s gradient for each batch, and leaves the sum over a broadcast batch to autograd.
pub(crate) fn backward<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let (mut x1, x2) = (call.tensor(1)?, call.tensor(2)?);
    let ([batch1 @ .., m, k], [batch2 @ .., _, _]) = (x1.shape, x2.shape) else {
        return Err(Invalid("a tensor has too few dimensions"));
    };
    if !call.on_own_device && (x1.shape.contains(&0) || x2.shape.contains(&0)) {
        return Err(Unsupported("a tensor is empty"));
    }
    scratch.shape = broadcast_shapes(batch1, batch2).ok_or(Invalid("the batches do not broadcast"))?;
    scratch.shape.extend([*m, *k]);
    scratch.strides.resize(scratch.shape.len() - x1.shape.len(), 0);
    scratch.strides.extend(x1.shape.iter().zip(x1.strides).map(|(&size, &stride)| if size == 1 { 0 } else { stride }));
    (x1.shape, x1.strides) = (&scratch.shape, &scratch.strides);
    Ok(Adapted::new(&[call.args[0], Value::Tensor(x1), call.args[2], call.args[3], call.args[4], Value::Ints(&[1, 0])]))
}
