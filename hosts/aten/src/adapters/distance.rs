//! The overloads by which `torch.cdist` arrives.

use crate::overload::{Adapted, AtenCall, Decline, Forms, Scratch, Setting};
use gemcut_runtime::{DType, Value, View, broadcast_shapes};

pub(super) fn forms() -> Vec<Forms> {
    vec![
        Forms::new("_cdist_forward", &["cdist"], forward)
            .function("cdist")
            .fast_when(forward_is_fast)
            .fast_on_cpu_when(forward_is_fast),
        Forms::new("_euclidean_dist", &["cdist"], euclidean)
            .function("cdist")
            .fast_when(beats_a_matrix_product)
            .fast_on_cpu_when(beats_a_matrix_product),
        Forms::new("_cdist_backward", &["cdist_backward"], backward).function("cdist").fast_on_cpu_when(|_| true),
        Forms::own("cdist"),
        Forms::own("cdist_backward"),
        Forms::own("knn"),
    ]
}

fn forward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match call.args {
        [x1, x2, p, Value::None | Value::Int(0..=2)] => Ok(Adapted::new(&[*x1, *x2, *p])),
        _ => Err("the compute mode is unknown"),
    }
}

fn euclidean<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    Ok(Adapted::new(&[call.args[0], call.args[1], Value::Float(2.0)]))
}

/// Called directly at p=2, this overload too may take PyTorch's matrix product.
fn forward_is_fast(call: &AtenCall<'_>) -> bool {
    !matches!(call.args, [_, _, Value::Float(2.0), Value::None | Value::Int(0 | 1)]) || beats_a_matrix_product(call)
}

/// PyTorch's product takes one instruction for each term to our two, but several more passes and launches.
fn beats_a_matrix_product(call: &AtenCall<'_>) -> bool {
    let (Ok(x1), Ok(x2)) = (call.tensor(0), call.tensor(1)) else { return true };
    let ([.., m, k], [.., n, _]) = (x1.shape, x2.shape) else { return true };
    let terms =
        |points: &View<'_>, rows: usize| points.shape.iter().fold(rows, |terms, &size| terms.saturating_mul(size));
    let (few_features, few_terms) = match (call.on_gpu, x1.dtype) {
        (true, DType::F32) => (128, 1 << 28),
        (true, _) => (8, 1 << 25),
        (false, DType::F32) => (8, 1 << 20),
        (false, _) => (0, 1 << 20),
    };
    let has_tensor_cores =
        || call.device.info().architecture.strip_prefix("sm_").and_then(|number| number.parse().ok()) >= Some(80);
    // The calls that tensor cores take both forward and backward.
    let is_one_large_product = x1.dtype == DType::F32
        && (terms(&x1, 1), terms(&x2, 1)) == (m * k, n * k)
        && *k <= 6144
        && *m.min(n) >= 256
        && m.saturating_mul(*n) <= 1 << 28;
    (is_one_large_product && call.on_gpu && has_tensor_cores() && !(call.setting)(Setting::AllowTf32))
        || *k <= few_features
        || terms(&x1, *n).max(terms(&x2, *m)) <= few_terms
}

/// PyTorch gives `x1`'s gradient for each batch, and leaves the sum over a broadcast batch to autograd.
fn backward<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let (mut x1, x2) = (call.tensor(1)?, call.tensor(2)?);
    let ([batch1 @ .., m, k], [batch2 @ .., _, _]) = (x1.shape, x2.shape) else {
        return Err("a tensor has too few dimensions");
    };
    if x1.shape.contains(&0) || x2.shape.contains(&0) {
        return Err("a tensor is empty");
    }
    scratch.shape = broadcast_shapes(batch1, batch2).ok_or("the batches do not broadcast")?;
    scratch.shape.extend([*m, *k]);
    scratch.strides.resize(scratch.shape.len() - x1.shape.len(), 0);
    scratch.strides.extend(x1.shape.iter().zip(x1.strides).map(|(&size, &stride)| if size == 1 { 0 } else { stride }));
    (x1.shape, x1.strides) = (&scratch.shape, &scratch.strides);
    Ok(Adapted::new(&[call.args[0], Value::Tensor(x1), call.args[2], call.args[3], call.args[4], Value::Ints(&[1, 0])]))
}
