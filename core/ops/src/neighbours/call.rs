//! A checked call of `knn`.

use gemcut_runtime::{Args, Error, Result, TensorArg, arguments};

use crate::distance::{Norm, distances_shape};

arguments! {
    pub(super) struct KnnArgs<'a> {
        queries: TensorArg<'a>,
        points: TensorArg<'a>,
        k: i64,
        p: f64 = 2.0,
    }
}

/// The `k` nearest of `n` points to each of `m` queries.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub queries: TensorArg<'a>,
    pub points: TensorArg<'a>,
    pub m: usize,
    pub n: usize,
    pub features: usize,
    pub k: usize,
    pub p: f64,
}

impl<'a> Search<'a> {
    pub(super) fn new(args: &'a Args) -> Result<Self> {
        let KnnArgs { queries, points, k, p } = args.read();
        if let Some(wrong) = [queries, points].into_iter().find(|side| side.rank() != 2) {
            let problem = format!("must have the shape [rows, features], got {:?}", wrong.shape());
            return Err(Error::invalid(wrong.name, problem));
        }
        let shape = distances_shape(queries, points)?;
        let (m, n) = (shape[0], shape[1]);
        let Some(k) = usize::try_from(k).ok().filter(|&k| k <= n) else {
            return Err(Error::invalid("k", format!("must be from 0 to the {n} points, got {k}")));
        };
        Norm::new(p)?;
        Ok(Self { queries, points, m, n, features: queries.shape()[1], k, p })
    }
}
