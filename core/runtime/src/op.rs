//! How an op is declared.

use gemcut_heuristics::KernelSpec;

use crate::args::Args;
use crate::backend::Heuristics;
use crate::case::Case;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::planner::Planner;
use crate::reference::{Inputs, Reference};
use crate::value::Value;

/// What an argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgKind {
    /// A tensor that the op reads.
    Tensor,
    /// An integer. Each value has its own plan.
    Int,
    /// A float. Each value has its own plan.
    Float,
    /// A list of integers. Each value has its own plan.
    Ints,
    /// A dtype.
    DType,
    /// A number that is read when the plan runs, so that one plan serves every value.
    Scalar,
    /// A place in the random stream, read when the plan runs.
    Generator,
    /// True or false, which may also be given as 1 or 0. Each value has its own plan.
    Bool,
    /// A tensor, or a number that is read when the plan runs.
    Operand,
    /// One or more tensors. It comes last, and takes all of the remaining values.
    Tensors,
}

/// One argument in a schema.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ArgSpec {
    /// Its name, which is PyTorch's.
    pub name: &'static str,
    /// What it is.
    pub kind: ArgKind,
    /// [`Value::None`] when it has none.
    pub default: Value<'static>,
    /// Whether a call must give it.
    pub required: bool,
}

/// An op's name, arguments and outputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Schema {
    /// The name that hosts call it by.
    pub name: &'static str,
    /// The family that overrides and heuristics may target instead.
    pub family: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// Its arguments, in order.
    pub args: Vec<ArgSpec>,
    /// Its outputs' names, in order.
    pub outputs: Vec<&'static str>,
    pub(crate) in_place: Vec<usize>,
    pub(crate) parts: Vec<&'static str>,
    pub(crate) kernels: Vec<KernelSpec>,
    pub(crate) heuristics: Vec<Heuristics>,
}

impl Schema {
    /// An op with no arguments yet, and one output, `out`.
    pub fn new(name: &'static str, family: &'static str, summary: &'static str) -> Self {
        let (args, in_place, parts, kernels, heuristics) = Default::default();
        Self { name, family, summary, args, outputs: vec!["out"], in_place, parts, kernels, heuristics }
    }

    /// Adds a required argument.
    pub fn arg(mut self, name: &'static str, kind: ArgKind) -> Self {
        self.args.push(ArgSpec { name, kind, default: Value::None, required: true });
        self
    }

    /// Adds an argument with a default. With [`Value::None`], planners see [`Arg::None`](crate::Arg) if it is left out.
    pub fn optional(mut self, name: &'static str, kind: ArgKind, default: Value<'static>) -> Self {
        self.args.push(ArgSpec { name, kind, default, required: false });
        self
    }

    /// Names the outputs.
    pub fn outputs(self, names: &[&'static str]) -> Self {
        Self { outputs: names.to_vec(), ..self }
    }

    /// Lets the first output be the very tensor that is argument `position`. An overlap that is not so allowed is refused.
    pub fn in_place(mut self, position: usize) -> Self {
        self.in_place.push(position);
        self
    }

    /// Says that [`Operator::compose`] calls these ops, so that every device which has them has this one too.
    pub fn composed_of(self, ops: &[&'static str]) -> Self {
        Self { parts: ops.to_vec(), ..self }
    }

    /// The argument that takes the value at `position` of a call.
    #[inline]
    pub fn arg_at(&self, position: usize) -> Option<&ArgSpec> {
        self.args.get(position).or_else(|| self.args.last().filter(|last| last.kind == ArgKind::Tensors))
    }

    /// Declares a kernel whose speed choices come from heuristics. Several ops may declare the very same one.
    pub fn kernel(mut self, kernel: KernelSpec) -> Self {
        self.kernels.push(kernel);
        self
    }

    /// Adds a file to the default layer, which must give each of the kernels' parameters a value.
    pub fn heuristics(mut self, file: &str, yaml: &str) -> Self {
        self.heuristics.push(Heuristics::new(file, yaml));
        self
    }
}

/// An op: its shape rule, its portable implementation, and the means to test any implementation of it.
pub trait Operator: Send + Sync + 'static {
    /// Asked for once, at registration.
    fn schema(&self) -> Schema;

    /// Checks the arguments and lays out the outputs.
    fn infer(&self, args: &Args) -> Result<Vec<Layout>>;

    /// Plans the portable kernels, for any device that has a compiler. Some output has elements.
    fn plan(&self, _planner: &mut Planner<'_>) -> Result<()> {
        Err(Error::unsupported("it has no portable kernel"))
    }

    /// Plans the call as calls of the ops that [`Schema::composed_of`] names. It is the last candidate, on any device.
    fn compose(&self, _planner: &mut Planner<'_>) -> Result<()> {
        Err(Error::unsupported("it has no composition"))
    }

    /// How many counters of the random stream a call uses.
    fn counters(&self, _args: &Args, _outputs: &[Layout]) -> u64 {
        0
    }

    /// The right answer, computed plainly in f64.
    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a>;

    /// The calls that the conformance suite makes. An op with none fails it.
    fn cases(&self) -> Vec<Case>;
}

/// Ops that are linked in, submitted with `inventory`.
pub struct BuiltinOps(pub fn() -> Vec<Box<dyn Operator>>);

inventory::collect!(BuiltinOps);
