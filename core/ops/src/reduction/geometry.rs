//! Where a call's elements lie, with as few dimensions as the strides allow.

use gemcut_runtime::{Dims, Layout, Walk};

use super::call::Reduction;
use super::table::Method;

/// Each result is `reduced` walked from its place in `kept`. Both follow the order of the input's memory.
#[derive(Clone, Debug)]
pub struct Geometry {
    /// From a result's number to its first element.
    pub kept: Walk<1>,
    /// From a result's number to its place in the first and in the last output.
    pub results: Walk<2>,
    /// Over the elements of one result. It is row-major if their positions matter.
    pub reduced: Walk<1>,
}

impl Geometry {
    /// For a call that writes into `outputs`.
    pub fn new(call: &Reduction<'_>, outputs: &[Layout]) -> Self {
        let (shape, strides) = (call.input.shape(), call.input.strides());
        let in_input = |&dim: &usize| (shape[dim], [if call.count == 0 { 0 } else { strides[dim] }]);
        let mut reduced: Dims = (0..shape.len()).rev().filter(|&dim| call.reduces(dim)).collect();
        if !matches!(call.method, Method::Position { .. }) {
            reduced.sort_by_key(|&dim| distance(strides[dim]));
        }
        let mut kept: Dims<_> = call.output_dims().enumerate().filter(|&(_, dim)| !call.reduces(dim)).collect();
        kept.reverse();
        kept.sort_by_key(|&(_, dim)| distance(strides[dim]));
        let ends = [&outputs[0], &outputs[outputs.len() - 1]];
        Self {
            kept: Walk::new(kept.iter().map(|(_, dim)| in_input(dim))),
            results: Walk::new(kept.iter().map(|&(own, dim)| (shape[dim], ends.map(|out| out.strides()[own])))),
            reduced: Walk::new(reduced.iter().map(in_input)),
        }
    }

    /// What heuristics may read when they choose between rows and columns.
    pub fn facts(&self) -> [(&'static str, usize); 5] {
        let (run, [along]) = self.reduced.dims()[0];
        let (inner, [across]) = self.kept.dims()[0];
        let is_along = distance(along) <= distance(across);
        let (results, count) = (self.kept.count(), self.reduced.count());
        [("M", results), ("K", count), ("RUN", run), ("INNER", inner), ("ALONG", is_along.into())]
    }
}

/// A stride of 0 brings no new memory, so it goes outermost.
fn distance(stride: isize) -> usize {
    stride.unsigned_abs().wrapping_sub(1)
}
