//! From files and `--arg NAME=VALUE` to an op's arguments.

use std::path::Path;

use gemcut::host::{ArgKind, ArgSpec, Layout, Op, Philox, Value, View};
use gemcut::{DType, Device, Tensor};
use gemcut_runtime::did_you_mean;

use crate::cli::Call;
use crate::failure::{Failure, Outcome};
use crate::files::{self, Kind, Stored};
use crate::listing::signature;

enum Given {
    Tensor(Tensor),
    /// A tensor with no data, which can be explained but not run.
    Shape(Layout),
    Ints(Vec<i64>),
    Plain(Value<'static>),
}

pub(crate) struct Arguments {
    op: Op,
    device: Device,
    dtype: Option<DType>,
    /// Whether a shape will do for a tensor, in which case only a file's header is read.
    allows_shapes: bool,
    given: Vec<Option<Given>>,
}

/// As in `1000,3` or `[1000, 3]`. Nothing at all is the empty list.
fn list<T: std::str::FromStr>(text: &str) -> Option<Vec<T>> {
    let items = text.trim().trim_matches(['[', ']', '(', ')']).trim().trim_end_matches(',');
    if items.is_empty() { Some(Vec::new()) } else { items.split(',').map(|item| item.trim().parse().ok()).collect() }
}

/// The usual dtype of a mask or of indices, which `--dtype` leaves alone.
fn structural_dtype(name: &str) -> Option<DType> {
    match name {
        "mask" | "condition" => Some(DType::Bool),
        "index" | "indices" | "target" => Some(DType::I64),
        _ => None,
    }
}

fn takes_a_tensor(spec: &ArgSpec) -> bool {
    matches!(spec.kind.item(), ArgKind::Tensor | ArgKind::Operand)
}

impl Arguments {
    pub(crate) fn parse(op: Op, call: &Call, device: Device, allows_shapes: bool) -> Outcome<Self> {
        let specs = &op.schema().args;
        let mut arguments =
            Self { op, device, dtype: call.dtype, allows_shapes, given: specs.iter().map(|_| None).collect() };
        for text in &call.args {
            let (name, value) =
                text.split_once('=').ok_or_else(|| Failure::usage(format!("--arg takes NAME=VALUE, got {text:?}")))?;
            let position = arguments.position(name.trim())?;
            let given = arguments.parse_value(&specs[position], value)?;
            arguments.set(position, given)?;
        }
        call.files.iter().try_for_each(|file| arguments.add_file(file))?;
        for (position, spec) in specs.iter().enumerate() {
            match (spec.kind, call.dtype) {
                (ArgKind::Generator, _) => {
                    arguments.set(position, Given::Plain(Value::Generator(Philox::new(call.seed, 0))))?
                }
                // Where there are tensors, they have been converted, and the result's dtype follows from theirs.
                (ArgKind::DType, Some(dtype)) if !specs.iter().any(takes_a_tensor) => {
                    arguments.set(position, Given::Plain(Value::DType(dtype)))?
                }
                _ if arguments.given[position].is_some() || !spec.required => {}
                _ if takes_a_tensor(spec) => {
                    return Err(arguments.usage(format!("`{}` needs a file", spec.name)));
                }
                _ => return Err(arguments.usage(format!("`{0}` is missing: add --arg {0}=VALUE", spec.name))),
            }
        }
        Ok(arguments)
    }

    fn usage(&self, problem: String) -> Failure {
        Failure::usage(format!("{problem}; the op is {}", signature(self.op)))
    }

    fn position(&self, name: &str) -> Outcome<usize> {
        let names = || self.op.schema().args.iter().map(|spec| spec.name);
        names()
            .position(|known| known == name)
            .ok_or_else(|| self.usage(format!("no argument {name:?}{}", did_you_mean(name, names()))))
    }

    /// Where the next value of the argument at `position` goes. The items of several lists alternate.
    fn next_place(&self, mut position: usize) -> usize {
        let specs = &self.op.schema().args;
        let (is_list, lists) =
            (specs[position].kind.is_list(), specs.iter().filter(|spec| spec.kind.is_list()).count());
        while is_list && self.given.get(position).is_some_and(Option::is_some) {
            position += lists;
        }
        position
    }

    fn set(&mut self, position: usize, given: Given) -> Outcome {
        let position = self.next_place(position);
        if position >= self.given.len() {
            let lists = self.op.schema().args.iter().filter(|spec| spec.kind.is_list()).count();
            self.given.resize_with(self.given.len() + lists, || None);
        }
        match self.given[position].replace(given) {
            Some(_) => Err(self.usage(format!("`{}` is given twice", self.op.schema().args[position].name))),
            None => Ok(()),
        }
    }

    fn tensor(&self, name: &str, stored: Stored<'_>) -> Result<Given, String> {
        let dtype = match (stored.kind, structural_dtype(name)) {
            (Kind::Native(own), Some(_)) if !own.is_float() => own,
            (Kind::Native(own), _) => self.dtype.unwrap_or(own),
            (kind, usual) => usual
                .or(self.dtype)
                .ok_or_else(|| format!("no op takes {kind}; convert it with --dtype, as in --dtype f32"))?,
        };
        if self.allows_shapes {
            return stored.layout(dtype).map(Given::Shape);
        }
        stored.load(dtype)?.upload(self.device).map(Given::Tensor).map_err(|error| error.to_string())
    }

    fn add_file(&mut self, file: &Path) -> Outcome {
        let specs = self.op.schema().args.iter().enumerate();
        let is_open = |position: usize, spec: &ArgSpec| self.given[position].is_none() || spec.kind.is_list();
        let mut open: Vec<_> =
            specs.filter(|(position, spec)| takes_a_tensor(spec) && is_open(*position, spec)).collect();
        open.sort_by_key(|(position, _)| self.next_place(*position));
        let wanted: Vec<_> = open.iter().map(|(_, spec)| spec.name).collect();
        let Some(&next) = wanted.first() else {
            return Err(self.usage(format!("{} is one file too many", file.display())));
        };
        let tensors = files::read(file, &wanted, |name, stored| {
            let name = name.unwrap_or(next);
            Ok((name.to_owned(), self.tensor(name, stored)?))
        })?;
        tensors.into_iter().try_for_each(|(name, tensor)| self.set(self.position(&name)?, tensor))
    }

    fn parse_value(&self, spec: &ArgSpec, text: &str) -> Outcome<Given> {
        let (int, float) = (text.trim().parse().ok().map(Value::Int), text.trim().parse().ok().map(Value::Float));
        let truth = text.trim().to_lowercase().parse().ok().map(Value::Bool);
        let (value, expected) = match (spec.kind.item(), list::<usize>(text).filter(|_| self.allows_shapes)) {
            _ if text == "none" && (!spec.required || spec.kind == ArgKind::Tensors) => {
                (Some(Given::Plain(Value::None)), "")
            }
            (ArgKind::Operand, _) if float.or(truth).is_some() => (int.or(float).or(truth).map(Given::Plain), ""),
            (_, Some(shape)) if takes_a_tensor(spec) => {
                let dtype = structural_dtype(spec.name).or(self.dtype).unwrap_or(DType::F32);
                return Ok(Given::Shape(Layout::contiguous(spec.name, dtype, &shape)?));
            }
            (_, None) if takes_a_tensor(spec) => {
                return Ok(
                    files::read(Path::new(text), &[spec.name], |_, stored| self.tensor(spec.name, stored))?.remove(0)
                );
            }
            (ArgKind::Bool, _) => (truth.or(int).map(Given::Plain), "true or false"),
            (ArgKind::DType, _) => return Ok(Given::Plain(Value::DType(text.parse().map_err(Failure::usage)?))),
            (ArgKind::Int, _) if int.is_none() && !spec.choices.is_empty() => {
                return Ok(Given::Plain(Value::Int(spec.choice(text).map_err(Failure::usage)?)));
            }
            (ArgKind::Int, _) => (int.map(Given::Plain), "a 64-bit integer"),
            (ArgKind::Float | ArgKind::Scalar, _) => (int.or(float).map(Given::Plain), "a number"),
            (ArgKind::Ints, _) => (list(text).map(Given::Ints), "64-bit integers with commas between them"),
            _ => (None, "set with --seed"),
        };
        value.ok_or_else(|| Failure::usage(format!("`{}` must be {expected}, got {text:?}", spec.name)))
    }

    /// With `allows_shapes`, a tensor among them may have no memory.
    pub(crate) fn values(&self) -> Vec<Value<'_>> {
        let nowhere = std::ptr::without_provenance_mut(256);
        let values = self.given.iter().map(|given| match given {
            None => Value::None,
            Some(Given::Tensor(tensor)) => Value::Tensor(tensor.view()),
            Some(Given::Shape(layout)) => {
                Value::Tensor(View::new(self.device, nowhere, layout.dtype(), layout.shape(), layout.strides()))
            }
            Some(Given::Ints(values)) => Value::Ints(values),
            Some(Given::Plain(value)) => *value,
        });
        values.collect()
    }
}
