//! A line of the table, as an op.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{NormArgs, ReduceArgs, Reduction, SumArgs, VarArgs};
use super::table::{Entry, Kind};
use super::{cases, compose, plan, reference};

fn kernels() -> [KernelSpec; 4] {
    let spec = |name, inputs| KernelSpec::new(name, "reduction", inputs);
    let first = |spec: KernelSpec| {
        let spec = spec.pow2_param("BLOCK", 64, 1024).pow2_param("ITEMS", 1, 8);
        spec.param("RESIDENT", &[1, 2, 4, 6]).pow2_param("SPLITS", 1, 1024)
    };
    [
        spec("reduce", &["M", "K", "RUN", "INNER", "ALONG"]).param("ROWS", &[0, 1]).param("PEEL", &[0, 1]),
        first(spec("reduce_rows", &["M", "K", "VEC"])).pow2_param("LANES", 1, 1024),
        first(spec("reduce_columns", &["M", "K", "INNER", "VEC", "STATE"])).pow2_param("ACROSS", 1, 1024),
        spec("reduce_parts", &["M", "K"]).pow2_param("BLOCK", 64, 1024).pow2_param("ACROSS", 1, 1024),
    ]
}

impl Operator for &'static Entry {
    fn schema(&self) -> Schema {
        let schema = Schema::new(self.name, "reduction", format!("{}, over dim", self.summary).leak());
        let schema = match self.kind {
            Kind::Total | Kind::Average => schema.takes::<SumArgs>(),
            Kind::Variance => schema.takes::<VarArgs>(),
            Kind::Norm => schema.takes::<NormArgs>(),
            _ => schema.takes::<ReduceArgs>(),
        };
        let schema = kernels()
            .into_iter()
            .fold(schema.outputs(self.outputs).composed_of(compose::parts(self.name)), Schema::kernel);
        schema.heuristics("core/ops/src/reduction/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Reduction::new(self.name, args)?.outputs()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let call = Reduction::new(self.name, &inputs.args).expect("the arguments were checked");
        Box::new(move |output, index| reference::expected(&call, &inputs[call.input], output, index))
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(self)
    }
}
