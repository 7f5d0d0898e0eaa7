//! `knn`, and its derivative.

use std::sync::{Arc, OnceLock};

use candle_core::{D, DType, Result, Tensor, bail};
use gemcut::Metric;
use gemcut::host::Value;

use crate::ops::{Binary, Gradients, distance_gradients};

/// Unit rows, and the lengths. A zero row stays zero, and its length is infinite, which gives it no gradient.
fn direction(rows: &Tensor) -> Result<(Tensor, Tensor)> {
    // Scaled, so that no square leaves the dtype's range.
    let largest = rows.abs()?.max_keepdim(D::Minus1)?;
    let or_infinity = |norm: Tensor| norm.eq(0.0)?.where_cond(&(norm.ones_like()? * f64::INFINITY)?, &norm);
    let largest = or_infinity(largest)?;
    let scaled = rows.broadcast_div(&largest)?;
    let length = or_infinity(scaled.sqr()?.sum_keepdim(D::Minus1)?.sqrt()?)?;
    Ok((scaled.broadcast_div(&length)?, (length * largest)?))
}

/// For each pair of a query, `[..., 1, features]`, and its neighbours, `[..., k, features]`.
fn product_gradients(sides: [&Tensor; 2], metric: Metric, grad: &Tensor) -> Result<Gradients> {
    let dtype = if grad.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let (own, others) = (sides[0].to_dtype(dtype)?, sides[1].to_dtype(dtype)?);
    let (for_own, for_others) = if metric == Metric::Cosine {
        let ((own, own_length), (others, other_lengths)) = (direction(&own)?, direction(&others)?);
        let own = own.broadcast_as(others.shape())?;
        let cosine = (&own * &others)?.sum_keepdim(D::Minus1)?;
        let slope = |of: &Tensor, to: &Tensor, length| (of.broadcast_mul(&cosine)? - to)?.broadcast_div(length);
        (slope(&own, &others, &own_length)?, slope(&others, &own, &other_lengths)?)
    } else {
        (others, own.broadcast_as(sides[1].shape())?)
    };
    let grad = grad.to_dtype(dtype)?.unsqueeze(D::Minus1)?;
    // A query adds up its neighbours, and the batches that it was broadcast along.
    let (shape, missing) = (sides[0].dims(), sides[1].rank() - sides[0].rank());
    let summed: Vec<_> = (0..sides[1].rank()).filter(|&dim| dim < missing || shape[dim - missing] == 1).collect();
    Ok((Some(for_own.broadcast_mul(&grad)?.sum_keepdim(summed)?), Some(for_others.broadcast_mul(&grad)?)))
}

fn gradients([queries, points]: [&Tensor; 2], metric: Metric, found: [&Tensor; 2], grad: &Tensor) -> Result<Gradients> {
    let ([distances, indices], wanted) = (found, [queries.track_op(), points.track_op()]);
    let &[ref batch @ .., n, features] = points.dims() else { bail!("knn took points that are not a matrix") };
    let all = points.detach().flatten_to(D::Minus2)?.contiguous()?;
    let starts = Tensor::arange_step(0, all.dim(0)? as i64, n as i64, points.device())?;
    let rows =
        starts.reshape([batch, &vec![1; queries.rank().min(2)]].concat())?.broadcast_add(indices)?.flatten_all()?;
    // Each query is a batch of one row, against its own neighbours.
    let neighbours = all.index_select(&rows, 0)?.reshape([indices.dims(), &[features]].concat())?;
    let sides = [&queries.detach().unsqueeze(D::Minus2)?, &neighbours.to_dtype(queries.dtype())?];
    let (own, others) = match metric {
        Metric::Minkowski(p) => {
            distance_gradients(sides, wanted, p, &distances.unsqueeze(D::Minus2)?, &grad.unsqueeze(D::Minus2)?)?
        }
        _ => product_gradients(sides, metric, grad)?,
    };
    let like = |gradient: Tensor, of: &Tensor| gradient.reshape(of.shape())?.to_dtype(of.dtype());
    let spread = |others: Tensor| {
        let zeros = Tensor::zeros(all.shape(), others.dtype(), all.device())?;
        like(zeros.index_add(&rows, &others.flatten_to(D::Minus2)?, 0)?, points)
    };
    Ok((own.map(|own| like(own, queries)).transpose()?, others.filter(|_| wanted[1]).map(spread).transpose()?))
}

/// The distances and the i64 indices of the `k` rows of `points` that are nearest to each row of `queries`.
///
/// The nearest comes first, and ties go to the lower index. Leading dimensions broadcast, one query may be a vector, and
/// f32 queries may have f16 or bf16 points. The distances have gradients.
pub fn knn(queries: &Tensor, points: &Tensor, k: usize, metric: impl Into<Metric>) -> Result<(Tensor, Tensor)> {
    let (found, metric) = (Arc::<OnceLock<Tensor>>::default(), metric.into());
    let kept = found.clone();
    let backward = move |sides: [&Tensor; 2], distances: &Tensor, grad: &Tensor| match kept
        .get()
        .filter(|indices| indices.elem_count() > 0 && sides[1].elem_count() > 0)
    {
        Some(indices) => gradients(sides, metric, [distances, indices], grad),
        None => Ok((Some(sides[0].zeros_like()?), Some(sides[1].zeros_like()?))),
    };
    let (p, number) = metric.arguments();
    let numbers = [Value::Int(k.try_into().unwrap_or(i64::MAX)), Value::Float(p), Value::Int(number)];
    let distances = Binary::new("knn", &numbers, backward).apply_keeping(queries, points, found.clone())?;
    let Some(indices) = found.get() else { bail!("knn gave no indices") };
    Ok((distances, indices.clone()))
}
