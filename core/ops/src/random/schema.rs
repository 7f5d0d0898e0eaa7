//! The ops' schemas.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{BernoulliArgs, ExponentialArgs, RandintArgs};
use super::call::{Draw, DropoutArgs, NormalArgs, StandardArgs, UniformArgs, dropout_outputs};
use super::multinomial::{Multinomial, MultinomialArgs};
use super::{cases, compose, plan, reference};

/// A schema with the family's kernels, all of which `defaults.yaml` names.
pub fn with_kernels(schema: Schema) -> Schema {
    let kernel = |name, max_items| {
        KernelSpec::new(name, "random", &["N"]).pow2_param("BLOCK", 1, 1024).pow2_param("ITEMS", 1, max_items)
    };
    schema
        .kernel(kernel("uniform", 16))
        .kernel(kernel("randn", 16))
        .kernel(kernel("dropout", 4))
        .kernel(kernel("exponential", 16))
        .kernel(kernel("randint", 16))
        .kernel(kernel("bernoulli", 16))
        .kernel(KernelSpec::new("multinomial", "random", &["N"]).pow2_param("BLOCK", 32, 1024))
        .heuristics("core/ops/src/random/defaults.yaml", include_str!("defaults.yaml"))
}

fn begin(name: &'static str, summary: &'static str) -> Schema {
    Schema::new(name, "random", summary).composed_of(compose::parts(name))
}

/// An op that draws a new tensor.
pub(super) struct DrawOp {
    name: &'static str,
    summary: &'static str,
    arguments: fn(Schema) -> Schema,
    cases: fn() -> Vec<Case>,
}

pub(super) static DRAWS: &[DrawOp] = &[
    DrawOp {
        name: "rand",
        summary: "Uniform values in [0, 1), the same on every device for one seed and offset",
        arguments: Schema::takes::<StandardArgs>,
        cases: cases::standard,
    },
    DrawOp {
        name: "randn",
        summary: "Standard normal values, the same on every device for one seed and offset",
        arguments: Schema::takes::<StandardArgs>,
        cases: cases::standard,
    },
    DrawOp {
        name: "uniform",
        summary: "Uniform values in [from, to), from the stream of rand",
        arguments: Schema::takes::<UniformArgs>,
        cases: cases::uniform,
    },
    DrawOp {
        name: "normal",
        summary: "The values of randn, times std, plus mean",
        arguments: Schema::takes::<NormalArgs>,
        cases: cases::normal,
    },
    DrawOp {
        name: "exponential",
        summary: "Positive values from the exponential distribution of rate lambd",
        arguments: Schema::takes::<ExponentialArgs>,
        cases: cases::exponential,
    },
    DrawOp {
        name: "randint",
        summary: "Uniform integers in [low, high)",
        arguments: Schema::takes::<RandintArgs>,
        cases: cases::randint,
    },
    DrawOp {
        name: "bernoulli",
        summary: "1 with probability p, which may be a tensor, and otherwise 0",
        arguments: Schema::takes::<BernoulliArgs>,
        cases: cases::bernoulli,
    },
];

impl Operator for &'static DrawOp {
    fn schema(&self) -> Schema {
        let schema = with_kernels((self.arguments)(begin(self.name, self.summary)));
        if self.name == "bernoulli" { schema.checks("p") } else { schema }
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Draw::new(self.name, args)?.layout])
    }

    fn counters(&self, _: &Args, outputs: &[Layout]) -> u64 {
        outputs[0].numel().div_ceil(4) as u64
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::draw(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::draw(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::draw(inputs, Draw::new(self.name, &inputs.args).expect("the arguments were checked"))
    }

    fn cases(&self) -> Vec<Case> {
        (self.cases)()
    }
}

pub(super) struct Dropout;

impl Operator for Dropout {
    fn schema(&self) -> Schema {
        let summary =
            "Input with each element zeroed with probability p, or else divided by 1 - p; and which were kept";
        with_kernels(begin("dropout", summary)).takes::<DropoutArgs>().outputs(&["out", "mask"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let DropoutArgs { input, p, .. } = args.read();
        dropout_outputs(&input, p)
    }

    fn counters(&self, _: &Args, outputs: &[Layout]) -> u64 {
        outputs[0].numel().div_ceil(4) as u64
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::dropout(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::dropout(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::dropout(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::dropout()
    }
}

pub(super) struct MultinomialOp;

impl Operator for MultinomialOp {
    fn schema(&self) -> Schema {
        let summary = "Indices into each row of input, drawn in proportion to its weights";
        with_kernels(begin("multinomial", summary)).takes::<MultinomialArgs>().checks("input")
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Multinomial::new(args)?.output()?])
    }

    fn counters(&self, args: &Args, _: &[Layout]) -> u64 {
        Multinomial::new(args).map_or(0, |call| (call.rows * call.draws_per_row()).div_ceil(4) as u64)
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::multinomial(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::multinomial(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::multinomial(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::multinomial()
    }
}
