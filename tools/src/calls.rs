//! A call without its data: what the benchmark times, what PyTorch records, and what the tuner reads.

use std::io::Read;
use std::path::Path;

use gemcut::extend::{Case, Draw, Input};
use gemcut::host::{Philox, Value};
use gemcut::{DType, Scalar};
use gemcut_conformance::catalog::Test;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};

const FORMAT_VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// What a tensor holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Values {
    /// From -1 to 1, or for integers from 0 to the shortest side of the call's first tensor, so that they can index it.
    #[default]
    Uniform,
    /// Integers from 0 up to this.
    Below(usize),
    /// From this less 1 to this plus 1.
    Near(f64),
    /// Rows within 1e-3 of one of this many centres; with 0, all the same row.
    Clusters(usize),
    /// It only lends its layout.
    Unread,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TensorSpec {
    pub dtype: String,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    /// Whether it starts one element past an aligned address.
    #[serde(default)]
    pub misaligned: bool,
    #[serde(default)]
    pub values: Values,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "null, a number, a word, a list of integers, or a tensor with a dtype, a shape and strides"
)]
pub(crate) enum ArgSpec {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A dtype, `generator`, or a float that JSON cannot hold.
    Word(String),
    Ints(Vec<i64>),
    Tensor(TensorSpec),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallSpec {
    pub op: String,
    pub args: Vec<ArgSpec>,
}

macro_rules! arguments {
    ($($type:ty => $make:expr;)*) => {$(
        impl From<$type> for ArgSpec {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

arguments! {
    TensorSpec => Self::Tensor;
    bool => Self::Bool;
    i64 => Self::Int;
    f64 => |value: f64| if value.is_finite() { Self::Float(value) } else { Self::Word(value.to_string()) };
    &str => |word: &str| Self::Word(word.into());
}

impl<const N: usize> From<[i64; N]> for ArgSpec {
    fn from(values: [i64; N]) -> Self {
        Self::Ints(values.into())
    }
}

impl TensorSpec {
    fn input(&self, shortest_side: usize) -> Outcome<Input> {
        let mut input = Input::new(self.dtype.parse()?, &self.shape).strided(&self.strides, self.misaligned);
        let values = match self.values {
            Values::Uniform if !input.dtype.is_float() && input.dtype != DType::Bool => Values::Below(shortest_side),
            values => values,
        };
        let clustered = |draw: Draw<'_>, centres: usize| {
            let &[.., row, feature] = draw.index else { return 0.0 };
            let noise = |a: usize, b: usize| ((a * 7919 + b * 104_729 + 1) as f64).sin() * 43_758.545 % 1.0;
            let centre = noise(noise(row, 0).abs().mul_add(centres as f64, 1.0) as usize, feature);
            if centres == 0 { centre } else { centre + 1e-3 * noise(row + centres, feature + 1) }
        };
        match values {
            Values::Below(end) => {
                input.fill = std::sync::Arc::new(move |draw| Scalar::Int((draw.bits % end.max(1) as u64) as i64))
            }
            Values::Near(middle) => input = input.filled(move |draw| middle + draw.uniform()),
            Values::Clusters(centres) => input = input.filled(move |draw| clustered(draw, centres)),
            Values::Uniform | Values::Unread => {}
        }
        Ok(input)
    }
}

impl CallSpec {
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &TensorSpec> {
        self.args.iter().filter_map(|arg| if let ArgSpec::Tensor(tensor) = arg { Some(tensor) } else { None })
    }

    pub(crate) fn with_zero_indices(&self) -> Self {
        let mut call = self.clone();
        for arg in &mut call.args {
            if let ArgSpec::Tensor(tensor) = arg
                && tensor.dtype.starts_with('i')
            {
                tensor.values = Values::Below(1);
            }
        }
        call
    }

    pub(crate) fn test(&self, name: &str) -> Outcome<Test> {
        let sides = self.tensors().take(1).flat_map(|tensor| tensor.shape.iter().copied());
        let shortest_side = sides.filter(|&size| size > 1).min().unwrap_or(1);
        let add = |case: Case, arg: &ArgSpec| -> Outcome<Case> {
            Ok(match arg {
                ArgSpec::Tensor(tensor) => case.tensor(tensor.input(shortest_side)?),
                ArgSpec::Ints(values) => case.ints(values),
                ArgSpec::None => case.value(Value::None),
                ArgSpec::Bool(value) => case.value(Value::Bool(*value)),
                ArgSpec::Int(value) => case.value(Value::Int(*value)),
                ArgSpec::Float(value) => case.value(Value::Float(*value)),
                ArgSpec::Word(word) if word == "generator" => case.value(Value::Generator(Philox::new(1, 0))),
                ArgSpec::Word(word) => {
                    case.value(word.parse().map(Value::Float).or_else(|_| word.parse().map(Value::DType))?)
                }
            })
        };
        Ok(Test {
            op: gemcut::host::op(&self.op)?,
            case: self.args.iter().try_fold(Case::new(name), add)?,
            forced: Vec::new(),
        })
    }
}

/// The calls in a file that `gemcut.record` wrote.
pub(crate) fn read(path: &Path) -> Outcome<Vec<CallSpec>> {
    let failed = |problem: &dyn std::fmt::Display| Failure::in_file(path, problem);
    let mut text = String::new();
    let file = std::fs::File::open(path).map_err(|error| failed(&error))?;
    if file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text).map_err(|error| failed(&error))? as u64 > MAX_FILE_BYTES
    {
        return Err(failed(&format_args!("a file of calls may hold at most {MAX_FILE_BYTES} bytes")));
    }
    #[derive(Deserialize)]
    struct Version {
        version: u64,
    }
    #[derive(Deserialize)]
    struct Calls {
        calls: Vec<CallSpec>,
    }
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str::<Version>(text)
        .map_err(|error| failed(&format_args!("it is not a file of calls: {error}")))?
    {
        Version { version: FORMAT_VERSION } => {
            Ok(serde_json::from_str::<Calls>(text).map_err(|error| failed(&error))?.calls)
        }
        Version { version } => {
            Err(failed(&format_args!("format version {version} is unknown; this Gemcut reads {FORMAT_VERSION}")))
        }
    }
}
