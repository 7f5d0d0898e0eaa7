//! What the family's ops share.

use gemcut_runtime::{Args, Case, DType, Error, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema};

use super::pass::Pass;
use super::{norm, norm_backward, softmax};

pub(super) const OPS: &[RowOp] = &[
    softmax::SOFTMAX,
    softmax::SAFE_SOFTMAX,
    softmax::LOG_SOFTMAX,
    softmax::SOFTMAX_BACKWARD,
    softmax::LOG_SOFTMAX_BACKWARD,
    norm::LAYER_NORM,
    norm::RMS_NORM,
    norm::ADD_RMS_NORM,
    norm_backward::LAYER_NORM_BACKWARD,
    norm_backward::RMS_NORM_BACKWARD,
    norm_backward::ADD_RMS_NORM_BACKWARD,
];

#[derive(Clone, Copy)]
pub(super) struct RowOp {
    pub name: &'static str,
    pub summary: &'static str,
    /// Adds the arguments and outputs.
    pub signature: fn(Schema) -> Schema,
    pub infer: fn(&Args) -> Result<Vec<Layout>>,
    pub passes: fn(&mut Planner<'_>) -> Result<Vec<Pass>>,
    pub reference: for<'a> fn(&'a Inputs) -> Reference<'a>,
    pub cases: fn() -> Vec<Case>,
}

/// The passes that make up a call, in order. Each has at least one row.
pub fn passes(planner: &mut Planner<'_>) -> Result<Vec<Pass>> {
    let op = OPS.iter().find(|op| op.name == planner.op).ok_or_else(|| Error::unsupported("it is not row-wise"))?;
    let mut passes = (op.passes)(planner)?;
    passes.retain(|pass| pass.rows.count() > 0);
    Ok(passes)
}

impl Operator for RowOp {
    fn schema(&self) -> Schema {
        let kernel = |name, inputs| {
            KernelSpec::new(name, "rowwise", inputs)
                .pow2_param("BLOCK", 64, 1024)
                .pow2_param("LANES", 1, 1024)
                .param("ITEMS", &[1, 2, 3, 4, 8])
                .pow2_param("SPLITS", 1, 1024)
        };
        (self.signature)(Schema::new(self.name, "rowwise", self.summary))
            .kernel(kernel("rowwise", &["M", "N", "VEC", "TENSORS"]).pow2_param("ROWS", 1, 4))
            .kernel(kernel("rowwise_transposed", &["M", "N", "VEC", "TENSORS"]).pow2_param("ROWS", 1, 4))
            .kernel(kernel("rowwise_across", &["M", "N", "VEC", "TENSORS", "TRANSPOSED"]))
            .kernel(crate::common::staging::kernel_spec("rowwise_short", "rowwise"))
            .heuristics("core/ops/src/rowwise/rowwise.yaml", include_str!("rowwise.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        (self.infer)(args)
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        passes(planner)?.iter().try_for_each(|pass| super::plan::plan(planner, pass))
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        (self.reference)(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        (self.cases)()
    }
}

pub(crate) fn require_like(name: &str, given: &Layout, dtype: DType, shape: &[usize]) -> Result<()> {
    match (given.dtype(), given.shape()) == (dtype, shape) {
        true => Ok(()),
        false => {
            Err(Error::invalid(name, format!("must be {dtype}{shape:?}, got {}{:?}", given.dtype(), given.shape())))
        }
    }
}

/// `given`, if it is `dtype` or the type that `dtype` is computed in.
pub(super) fn same_or_widened(name: &str, given: DType, dtype: DType) -> Result<DType> {
    let wide = dtype.accumulator();
    match given {
        _ if given == dtype || given == wide => Ok(given),
        _ if wide == dtype => Err(Error::invalid(name, format!("must be {dtype}, got {given}"))),
        _ => Err(Error::invalid(name, format!("must be {dtype} or {wide}, got {given}"))),
    }
}
