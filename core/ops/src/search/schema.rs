//! The ops' schemas.

use gemcut_runtime::{Args, Case, DType, Error, Inputs, KernelSpec, Layout, Operator, Planner, Reference};
use gemcut_runtime::{Result, Schema};

use super::call::{IsinArgs, NonzeroArgs, Search, SearchsortedArgs};
use super::{cases, compose, plan, reference};

/// `searchsorted` or `isin`.
pub(super) struct SearchOp(pub &'static str);

impl Operator for SearchOp {
    fn schema(&self) -> Schema {
        let begin = |summary| Schema::new(self.0, "search", summary);
        let schema =
            match self.0 {
                "isin" => begin("Whether each element equals one of the test elements")
                    .takes::<IsinArgs>()
                    .composed_of(&["copy_", "eq", "ne", "searchsorted", "sort"]),
                _ => begin("Where each value would go in the last dimension of a sorted tensor")
                    .takes::<SearchsortedArgs>(),
            };
        let kernel = KernelSpec::new("search", "search", &["N", "LENGTH"]);
        schema
            .kernel(kernel.pow2_param("BLOCK", 32, 1024).param("SORTS", &[0, 1]))
            .heuristics("core/ops/src/search/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Search::new(self.0, args)?.output()?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::search(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::isin(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::search(inputs, Search::new(self.0, &inputs.args).expect("the arguments were checked"))
    }

    fn cases(&self) -> Vec<Case> {
        if self.0 == "isin" { cases::isin() } else { cases::searchsorted() }
    }
}

pub(super) struct Nonzero;

impl Operator for Nonzero {
    fn schema(&self) -> Schema {
        let summary = "The indices of the first `size` elements that are not zero, and then rows of fill_value";
        let parts =
            &["ne", "cumsum", "arange", "searchsorted", "eq", "remainder", "floor_divide", "masked_fill", "fill"];
        Schema::new("nonzero_static", "search", summary).takes::<NonzeroArgs>().composed_of(parts)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let NonzeroArgs { input, size, .. } = args.read();
        if !(0..1 << 52).contains(&size) {
            return Err(Error::invalid("size", format!("must be from 0 to 2^52 - 1, got {size}")));
        }
        Ok(vec![Layout::contiguous("size", DType::I64, &[size as usize, input.rank()])?])
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::nonzero(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::nonzero(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::nonzero()
    }
}
