//! A line of the table, as an op.

use gemcut_runtime::{ArgKind, Args, Case, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema, Value};

use super::call::Reduction;
use super::table::{Entry, Kind};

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
        let mut schema = Schema::new(self.name, "reduction", format!("{}, over dim", self.summary).leak());
        schema = schema.arg("input", ArgKind::Tensor).outputs(self.outputs);
        if self.kind == Kind::Norm {
            schema = schema.optional("ord", ArgKind::Float, Value::Float(2.0));
        }
        schema = schema.optional("dim", ArgKind::Ints, Value::None);
        schema = schema.optional("keepdim", ArgKind::Bool, Value::Bool(false));
        schema = match self.kind {
            Kind::Total | Kind::Average | Kind::Norm => schema.optional("dtype", ArgKind::DType, Value::None),
            Kind::Spread => schema.optional("correction", ArgKind::Float, Value::Float(1.0)),
            _ => schema,
        };
        schema = kernels().into_iter().fold(schema, Schema::kernel);
        schema.heuristics("core/ops/src/reduction/reduction.yaml", include_str!("reduction.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Reduction::new(self.name, args)?.outputs()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let call = Reduction::new(self.name, &inputs.args).expect("the arguments were checked");
        Box::new(move |output, index| super::reference::expected(&call, &inputs.tensors[0], output, index))
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::cases(self)
    }
}
