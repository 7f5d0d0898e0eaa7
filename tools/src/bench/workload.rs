//! One row of the benchmark, and the means to write one briefly.

use gemcut::DType;
use serde::Serialize;

use crate::calls::{CallSpec, TensorSpec, Values};

/// The elements of each output that are compared with the reference, unless each takes long.
pub(crate) const CHECKED: usize = 512;

#[derive(Serialize)]
pub(crate) struct Workload {
    pub group: &'static str,
    pub op: String,
    pub name: String,
    /// Timed together. The last gives the op.
    pub calls: Vec<CallSpec>,
    /// The fewest f32 instructions that the plain formula takes, where those could bound it.
    pub instructions: usize,
    /// The elements of each output that are compared with the reference.
    pub checked: usize,
}

macro_rules! call {
    ($op:expr $(, $arg:expr)*) => {
        $crate::calls::CallSpec { op: $op.into(), args: vec![$($arg.into()),*] }
    };
}
pub(super) use call;

pub(super) fn tensor(dtype: DType, shape: &[usize]) -> TensorSpec {
    let strides = (0..shape.len()).map(|dim| shape[dim + 1..].iter().product::<usize>() as isize).collect();
    TensorSpec { dtype: dtype.name().into(), shape: shape.into(), strides, misaligned: false, values: Values::Uniform }
}

impl TensorSpec {
    pub(super) fn holding(self, values: Values) -> Self {
        Self { values, ..self }
    }

    pub(super) fn permuted(self, order: &[usize]) -> Self {
        let (shape, strides) = order.iter().map(|&dim| (self.shape[dim], self.strides[dim])).unzip();
        Self { shape, strides, ..self }
    }
}

impl Workload {
    pub(super) fn new(group: &'static str, name: String, call: CallSpec) -> Self {
        Self { group, op: call.op.clone(), name, calls: vec![call], instructions: 0, checked: CHECKED }
    }
}
