//! An entry of the table, as an op.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::table::{Entry, Output, weight_of};
use super::{cases, compose, plan, reference, scatter};
use crate::common::strides::preserved;

impl Operator for &'static Entry {
    fn schema(&self) -> Schema {
        let copying = |name| {
            KernelSpec::new(name, "indexing", &["N", "BYTES"]).pow2_param("BLOCK", 32, 1024).pow2_param("ITEMS", 1, 8)
        };
        let writing = |name| KernelSpec::new(name, "indexing", &["BATCH", "LIST", "SLOTS", "COLUMNS", "RUN"]);
        let segments = writing("scatter_segments").param("USE", &[0, 1]).pow2_param("BLOCK", 32, 512);
        let scatter = writing("scatter")
            .pow2_param("BLOCK", 32, 512)
            .pow2_param("WIDTH", 1, 1024)
            .pow2_param("GROUP", 1, 2048)
            .pow2_param("PARTS", 1, 1024)
            .param("FUSED", &[0, 1]);
        let start = copying("scatter_start").pow2_param("WAVES", 1, 1024);
        let schema = (self.arguments)(Schema::new(self.name, "indexing", self.summary))
            .composed_of(compose::parts(self.name))
            .kernel(copying("gather"))
            .kernel(scatter)
            .kernel(start)
            .kernel(segments.pow2_param("SPAN", 4, 256))
            .heuristics("core/ops/src/indexing/defaults.yaml", include_str!("defaults.yaml"));
        let indices = if schema.args.iter().any(|arg| arg.name == "index") { "index" } else { "indices" };
        let schema = schema.checks(indices);
        if matches!(self.output, Output::Written | Output::WrittenInOrder) {
            schema.updates("input", "out")
        } else {
            schema
        }
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let selection = (self.select)(args)?;
        let input = selection.input.layout;
        Ok(vec![match self.output {
            Output::Read => Layout::contiguous("out", input.dtype(), &selection.shape),
            Output::ReadInOrder => selection.read_in_order(args),
            Output::Written => Layout::contiguous("out", input.dtype(), input.shape()),
            Output::WrittenInOrder => preserved(input, input.dtype()),
            Output::Weight => weight_of(args),
        }?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let selection = (self.select)(planner.args)?;
        match selection.write {
            None => plan::gather(planner, &selection),
            Some(write) => scatter::plan(planner, &selection, write),
        }
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner, &(self.select)(planner.args)?)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let selection = (self.select)(&inputs.args).expect("the arguments were checked");
        match selection.write {
            None => reference::read(inputs, selection),
            Some(write) => {
                reference::written(inputs, selection, write, &self.infer(&inputs.args).expect("as above")[0])
            }
        }
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(self.name)
    }
}
