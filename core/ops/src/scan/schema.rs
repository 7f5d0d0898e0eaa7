//! A scan as an op.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{LogSumExpArgs, ScanArgs, ScanCall};
use super::table::{Entry, Scan};
use super::{cases, plan, reference};
use crate::common::staging;

impl Operator for Scan {
    fn schema(&self) -> Schema {
        let Entry { name, summary, .. } = self.entry();
        let schema = Schema::new(name, "scan", summary);
        let schema =
            if *self == Self::LogSumExp { schema.takes::<LogSumExpArgs>() } else { schema.takes::<ScanArgs>() };
        let tiled = |name, most_items| {
            let kernel = KernelSpec::new(name, "scan", &["LINES", "N", "VEC"]).pow2_param("BLOCK", 64, 512);
            kernel.pow2_param("ITEMS", 1, most_items).pow2_param("SPLITS", 1, 4096)
        };
        schema
            .updates("input", "out")
            .kernel(tiled("scan_rows", 8).pow2_param("LANES", 1, 512))
            .kernel(tiled("scan_columns", 16).pow2_param("ACROSS", 1, 512))
            .kernel(staging::kernel_spec("scan_short", "scan"))
            .heuristics("core/ops/src/scan/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let ScanCall { input, dtype, .. } = ScanCall::new(self.entry().name, args)?;
        Ok(vec![Layout::contiguous("out", dtype, input.shape())?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::scan(self.entry().name, inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(*self)
    }
}
