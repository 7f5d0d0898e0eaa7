//! The test cases that an op declares.

use std::sync::Arc;

use crate::call::value::Value;
use crate::op::reference::Sample;
use crate::plan::explain::Forced;
use crate::types::dtype::{DType, Scalar};

/// How a test tensor lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrangement {
    /// Row-major.
    Contiguous,
    /// Column-major.
    Transposed,
    /// Every other element of a larger tensor.
    Sliced,
    /// Whole aligned rows of a wider tensor.
    Padded,
    /// Stride 0 in the first dimension.
    Expanded,
    /// Row-major, one element past an aligned address.
    Misaligned,
    /// Negative strides.
    Reversed,
}

impl Arrangement {
    /// Every arrangement.
    pub const ALL: &'static [Self] = &[
        Self::Contiguous,
        Self::Transposed,
        Self::Sliced,
        Self::Padded,
        Self::Expanded,
        Self::Misaligned,
        Self::Reversed,
    ];

    /// Its name in case ids.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// What the value of one element of a test tensor may depend on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Draw<'a> {
    /// Where the element is.
    pub index: &'a [usize],
    /// Random bits, fixed by the case's id and the element's place.
    pub bits: u64,
    /// The tensors that come before this one in the call.
    pub earlier: &'a [Sample],
}

impl<'a> Draw<'a> {
    #[doc(hidden)]
    pub fn new(index: &'a [usize], bits: u64, earlier: &'a [Sample]) -> Self {
        Self { index, bits, earlier }
    }

    /// Uniform over [-1, 1).
    pub fn uniform(self) -> f64 {
        (self.bits as i64 >> 11) as f64 / (1u64 << 52) as f64
    }
}

/// A test tensor.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Input {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub arrangement: Arrangement,
    #[doc(hidden)]
    pub fill: Arc<dyn Fn(Draw<'_>) -> Scalar + Send + Sync>,
    /// In place of the arrangement's.
    #[doc(hidden)]
    pub strides: Option<Vec<isize>>,
}

impl Input {
    /// Contiguous and random: floats in [-1, 1), integers over their whole range.
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        let fill = move |draw: Draw<'_>| match dtype {
            DType::Bool => Scalar::Int(draw.bits as i64 & 1),
            _ if dtype.is_float() => Scalar::Float(draw.uniform()),
            _ => Scalar::Int(draw.bits as i64),
        };
        Self { dtype, shape: shape.to_vec(), arrangement: Arrangement::Contiguous, fill: Arc::new(fill), strides: None }
    }

    /// The same tensor with these very strides, and perhaps one element past an aligned address.
    pub fn strided(self, strides: &[isize], misaligned: bool) -> Self {
        let arrangement = if misaligned { Arrangement::Misaligned } else { Arrangement::Contiguous };
        Self { strides: Some(strides.to_vec()), arrangement, ..self }
    }

    /// The same tensor, laid out another way.
    pub fn arranged(self, arrangement: Arrangement) -> Self {
        Self { arrangement, ..self }
    }

    /// The same tensor, with other values.
    pub fn filled(self, fill: impl Fn(Draw<'_>) -> f64 + Send + Sync + 'static) -> Self {
        Self { fill: Arc::new(move |draw| fill(draw).into()), ..self }
    }
}

/// One argument of a case.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum CaseArg {
    Tensor(Input),
    Ints(Vec<i64>),
    Plain(Value<'static>),
}

/// Where a case's outputs go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputForm {
    /// Into new tensors, laid out by the op.
    Inferred,
    /// Into tensors that the caller laid out.
    Given(Arrangement),
    /// The first is the tensor argument with this position among the tensors.
    InPlace(usize),
    /// Each output is the argument that it [updates](crate::Schema::updates), if there is one.
    Updated,
}

/// Which runs of the suite include a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effort {
    /// Every run.
    Quick,
    /// All but `--quick`.
    Normal,
    /// Only `--large`.
    Large,
}

/// One call for the conformance suite to make.
#[derive(Clone)]
#[non_exhaustive]
pub struct Case {
    /// Unique within the op, and stable: it seeds the case's data.
    #[doc(hidden)]
    pub name: String,
    /// In schema order.
    #[doc(hidden)]
    pub args: Vec<CaseArg>,
    /// Where the outputs go.
    #[doc(hidden)]
    pub outputs: OutputForm,
    /// The argument that the op must refuse, if any.
    #[doc(hidden)]
    pub refused: Option<&'static str>,
    /// The argument that holds an index out of range, which the run must report.
    #[doc(hidden)]
    pub bad_index: Option<&'static str>,
    /// Which runs include it.
    #[doc(hidden)]
    pub effort: Effort,
    /// Whether the suite repeats it with every legal value of every heuristic that it consults.
    #[doc(hidden)]
    pub sweeps_heuristics: bool,
    #[doc(hidden)]
    pub pinned: Vec<Forced>,
}

impl Case {
    /// A case with no arguments yet.
    pub fn new(name: impl Into<String>) -> Self {
        let (outputs, effort) = (OutputForm::Inferred, Effort::Normal);
        Self {
            name: name.into(),
            args: Vec::new(),
            outputs,
            refused: None,
            bad_index: None,
            effort,
            sweeps_heuristics: false,
            pinned: Vec::new(),
        }
    }

    fn with(mut self, arg: CaseArg) -> Self {
        self.args.push(arg);
        self
    }

    /// Adds a tensor.
    pub fn tensor(self, input: Input) -> Self {
        self.with(CaseArg::Tensor(input))
    }

    /// Adds a list of integers.
    pub fn ints(self, values: &[i64]) -> Self {
        self.with(CaseArg::Ints(values.to_vec()))
    }

    /// Adds any other argument.
    pub fn value(self, value: Value<'static>) -> Self {
        self.with(CaseArg::Plain(value))
    }

    /// Sets where the outputs go.
    pub fn outputs(self, outputs: OutputForm) -> Self {
        Self { outputs, ..self }
    }

    /// Expects an error that names `argument`.
    pub fn refused(self, argument: &'static str) -> Self {
        Self { refused: Some(argument), effort: Effort::Quick, ..self }
    }

    /// Expects the run to report an index of `argument` as out of range, or a probability as invalid, and to write
    /// nothing outside its outputs.
    pub fn bad_index(self, argument: &'static str) -> Self {
        Self { bad_index: Some(argument), ..self }
    }

    /// Sets which runs include it.
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort, ..self }
    }

    /// Sets a heuristic value outright, so that a small case reaches the same kernel on a device of any size.
    #[doc(hidden)]
    pub fn pin(mut self, kernel: &str, param: &str, value: i64) -> Self {
        self.pinned.push(Forced { kernel: kernel.into(), param: param.into(), value });
        self
    }

    /// Repeats it with every legal value of every heuristic that it consults.
    pub fn sweep_heuristics(self) -> Self {
        Self { sweeps_heuristics: true, ..self }
    }
}
