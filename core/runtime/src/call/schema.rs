//! An op's name, arguments and outputs.

use std::borrow::Cow;

use gemcut_heuristics::KernelSpec;

use crate::call::value::Value;
use crate::types::error::{Error, Result};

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
    /// One or more tensors. Lists come last and take all of the remaining values. If an op has several, they are of
    /// one length, and a call gives the first tensor of each, then the second of each, and so on.
    Tensors,
    /// A list, as [`Tensors`](Self::Tensors) is, each of whose items is an [`Operand`](Self::Operand).
    Operands,
}

impl ArgKind {
    /// Whether an argument of this kind is a list of values.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Tensors | Self::Operands)
    }

    /// The kind of one of its values.
    #[inline]
    pub fn item(self) -> Self {
        match self {
            Self::Tensors => Self::Tensor,
            Self::Operands => Self::Operand,
            kind => kind,
        }
    }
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
    /// For an integer that picks one of several things, their names, from 0 up.
    pub choices: &'static [&'static str],
}

impl ArgSpec {
    /// The integer that stands for one of its choices, in any letter case.
    pub fn choice(&self, name: &str) -> Result<i64> {
        let found = self.choices.iter().position(|choice| choice.eq_ignore_ascii_case(name.trim()));
        let problem = || format!("must be one of {}, got {name:?}", self.choices.join(", "));
        found.map(|position| position as i64).ok_or_else(|| Error::invalid(self.name, problem()))
    }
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
    /// Its outputs' names, in order. A list of outputs has one name.
    pub outputs: Vec<&'static str>,
    /// How many of the last arguments, and of the last outputs, are lists.
    pub(crate) arg_lists: usize,
    pub(crate) output_lists: usize,
    /// Positions in `outputs` and `args` of those that may be one tensor.
    pub(crate) in_place: Vec<(usize, usize)>,
    pub(crate) parts: Vec<&'static str>,
    pub(crate) checked: Option<&'static str>,
    pub(crate) kernels: Vec<KernelSpec>,
    pub(crate) heuristics: Vec<Heuristics>,
}

impl Schema {
    /// An op with no arguments yet, and one output, `out`.
    pub fn new(name: &'static str, family: &'static str, summary: &'static str) -> Self {
        let (args, in_place, parts, kernels, heuristics) = Default::default();
        let outputs = vec!["out"];
        Self {
            name,
            family,
            summary,
            args,
            outputs,
            arg_lists: 0,
            output_lists: 0,
            in_place,
            parts,
            checked: None,
            kernels,
            heuristics,
        }
    }

    /// Adds a required argument.
    pub fn arg(self, name: &'static str, kind: ArgKind) -> Self {
        self.with(ArgSpec { name, kind, default: Value::None, required: true, choices: &[] })
    }

    /// Adds an argument with a default. With [`Value::None`], planners see [`Arg::None`](crate::Arg) if it is left out.
    pub fn optional(self, name: &'static str, kind: ArgKind, default: Value<'static>) -> Self {
        self.with(ArgSpec { name, kind, default, required: false, choices: &[] })
    }

    fn with(mut self, spec: ArgSpec) -> Self {
        self.arg_lists += usize::from(spec.kind.is_list());
        self.args.push(spec);
        self
    }

    /// Names the values of the integer argument `arg`, so that hosts can take those in its place.
    pub fn choices(mut self, arg: &str, names: &'static [&'static str]) -> Self {
        self.args.iter_mut().filter(|spec| spec.name == arg).for_each(|spec| spec.choices = names);
        self
    }

    /// Names the outputs.
    pub fn outputs(self, names: &[&'static str]) -> Self {
        Self { outputs: names.to_vec(), output_lists: 0, ..self }
    }

    /// Names the outputs: `single` tensors, and then `lists` of them, which alternate as [`ArgKind::Tensors`] do.
    /// `infer` settles their length.
    pub fn outputs_and_lists(self, single: &[&'static str], lists: &[&'static str]) -> Self {
        Self { outputs: [single, lists].concat(), output_lists: lists.len(), ..self }
    }

    /// Lets the first output be the very tensor that is argument `position`. An overlap that is not so allowed is refused.
    pub fn in_place(mut self, position: usize) -> Self {
        self.in_place.push((0, position));
        self
    }

    /// Says that `output` is the new value of the argument `arg`, so that a caller may write it in place by giving
    /// that very tensor as the output. Two lists pair up in order.
    ///
    /// # Panics
    /// If the schema does not have both names yet.
    #[track_caller]
    pub fn updates(mut self, arg: &str, output: &str) -> Self {
        let positions =
            (self.args.iter().position(|spec| spec.name == arg), self.outputs.iter().position(|&name| name == output));
        let (Some(arg), Some(output)) = positions else {
            panic!("{} lacks the argument `{arg}` or the output `{output}`", self.name)
        };
        self.in_place.push((output, arg));
        self
    }

    /// The positions in a call of the arguments that its output at `position` may be.
    #[inline]
    #[doc(hidden)]
    pub fn updated_by(&self, position: usize) -> impl Iterator<Item = usize> {
        let (declared, index) = locate(position, self.outputs.len(), self.output_lists);
        let pairs = self.in_place.iter().filter(move |pair| pair.0 == declared);
        let is_list = |arg: usize| arg + self.arg_lists >= self.args.len();
        pairs.filter(move |pair| index == 0 || is_list(pair.1)).map(move |pair| pair.1 + index * self.arg_lists)
    }

    /// The name of a call's output at `position`, such as `out`, or in a list `out[2]`.
    pub fn output_name(&self, position: usize) -> Cow<'static, str> {
        let (declared, index) = locate(position, self.outputs.len(), self.output_lists);
        match self.outputs.get(declared) {
            Some(name) if declared + self.output_lists >= self.outputs.len() => format!("{name}[{index}]").into(),
            name => name.copied().unwrap_or("outputs").into(),
        }
    }

    /// Says that [`Operator::compose`](crate::Operator::compose) calls these ops, so that every device which has them has this one too.
    pub fn composed_of(self, ops: &[&'static str]) -> Self {
        Self { parts: ops.to_vec(), ..self }
    }

    /// Names the argument whose indices or probabilities are checked on the device. It is blamed for what an inner op finds.
    pub fn checks(self, arg: &'static str) -> Self {
        Self { checked: Some(arg), ..self }
    }

    /// The argument that takes the value at `position` of a call.
    #[inline]
    pub fn arg_at(&self, position: usize) -> Option<&ArgSpec> {
        self.args.get(locate(position, self.args.len(), self.arg_lists).0)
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

/// Which of `declared` names, the last `lists` of them lists, has the value at `position`, and its index in its list.
#[inline]
fn locate(position: usize, declared: usize, lists: usize) -> (usize, usize) {
    if position < declared || lists == 0 {
        return (position, 0);
    }
    let first = declared - lists;
    (first + (position - first) % lists, (position - first) / lists)
}

/// The text of a heuristics file, with the name that errors and `explain` show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Heuristics {
    pub file: String,
    pub yaml: String,
}

impl Heuristics {
    pub(crate) fn new(file: &str, yaml: &str) -> Self {
        Self { file: file.to_owned(), yaml: yaml.to_owned() }
    }
}
