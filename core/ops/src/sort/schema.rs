//! `sort` and `topk` as ops.

use gemcut_runtime::{
    Args, Case, DType, Dims, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema,
};

use super::call::{Selection, SortArgs, TopkArgs};
use super::{cases, compose, plan, reference};
use crate::common::lines::dim_of;
use crate::common::strides::preserved;

fn begin(name: &'static str, summary: &'static str) -> Schema {
    let kernel = KernelSpec::new("sort", "sort", &["LINES", "N", "K"])
        .pow2_param("BLOCK", 64, 512)
        .pow2_param("ITEMS", 4, 16)
        .pow2_param("LANES", 1, 512)
        .pow2_param("SPLITS", 1, 1024)
        .param("PREFILTER", &[0, 1]);
    let radix = KernelSpec::new("radix_sort", "sort", &["LINES", "N", "K", "BYTES"]).param("USE", &[0, 1]);
    Schema::new(name, "sort", summary)
        .kernel(radix.pow2_param("ITEMS", 4, 16).param("RESIDENT", &[1, 2, 3, 4]))
        .outputs(&["values", "indices"])
        .kernel(kernel)
        .heuristics("core/ops/src/sort/defaults.yaml", include_str!("defaults.yaml"))
}

pub(super) struct Sort;

impl Operator for Sort {
    fn schema(&self) -> Schema {
        begin("sort", "The elements along dim in order, and their indices; equal ones keep their order")
            .takes::<SortArgs>()
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let input = Selection::new("sort", args)?.input;
        Ok(vec![preserved(&input, input.dtype())?, preserved(&input, DType::I64)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::selection("sort", inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::sort()
    }
}

pub(super) struct Topk;

impl Operator for Topk {
    fn schema(&self) -> Schema {
        begin("topk", "The k largest or smallest elements along dim in order, and their indices")
            .takes::<TopkArgs>()
            .composed_of(&["copy_", "sort"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let Selection { input, dim, kept, .. } = Selection::new("topk", args)?;
        let mut shape = Dims::from_slice(input.shape());
        if let Some(size) = shape.get_mut(dim_of(&input, dim)?.0) {
            *size = kept;
        }
        Ok(vec![
            Layout::contiguous("values", input.dtype(), &shape)?,
            Layout::contiguous("indices", DType::I64, &shape)?,
        ])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::topk(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::selection("topk", inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::topk()
    }
}
