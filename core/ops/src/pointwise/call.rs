//! A checked pointwise call: its dtypes, and where each operand comes from.

use gemcut_runtime::{Arg, Args, DType, Dims, Error, Layout, Result, Walk, broadcast_shapes};
use smallvec::SmallVec;

use super::definitions::{Defined, ENTRIES};
use super::entry::{Accuracy, Gives, Role, Strides, kind};
use crate::common::strides;

/// Where an operand's values are.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// In the argument's memory.
    Tensor(&'a Layout),
    /// The argument is a number.
    Number,
    /// The formula does not read it.
    Unread,
}

/// One operand. Its position is its argument's.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// Where its values are.
    pub source: Source<'a>,
    /// The dtype that they are rounded to on their way to [`Map::compute`].
    pub rounded: DType,
}

/// What the portable planner, the CPU's and the reference all need to know of a call.
pub struct Map<'a> {
    pub(super) defined: &'static Defined,
    /// The operands, in order.
    pub operands: SmallVec<[Operand<'a>; 6]>,
    /// The operands' promoted dtype.
    pub promoted: DType,
    /// The dtype in which the formula works: f64, f32, i64 or i32.
    pub compute: DType,
    /// The dtype that its value is rounded to on its way to the output's.
    pub result: DType,
}

impl<'a> Map<'a> {
    /// Checks a call of the op called `name`.
    pub fn new(name: &str, args: &'a Args) -> Result<Self> {
        let defined = ENTRIES.get(name).ok_or_else(|| Error::unsupported("it is not in the table of formulas"))?;
        let (entry, rule) = (&defined.entry, defined.entry.rule);
        let described = args.iter().map(|arg| match arg {
            Arg::Tensor(layout) => Some((layout.dtype(), Some(layout.rank()))),
            Arg::Number(dtype) => Some((*dtype, None)),
            _ => None,
        });
        let first = entry.operands.iter().find(|operand| operand.1 != Role::Mask).map_or("input", |operand| operand.0);
        let promoted = entry.promoted(described).filter(|_| args.tensors().next().is_some());
        let promoted = promoted.ok_or_else(|| Error::invalid(first, "must be a tensor, or another operand must"))?;
        if !rule.takes.admits(promoted) {
            return Err(Error::invalid(first, format!("must be {}, got {promoted}", rule.takes.wanted())));
        }
        let compute = match promoted {
            _ if promoted.is_float() => promoted.accumulator(),
            _ if defined.integer.is_none() => DType::F32,
            DType::I64 => DType::I64,
            _ => DType::I32,
        };
        let keeps_precision = promoted.is_float() && !matches!(rule.accuracy, Accuracy::Moved | Accuracy::Exact);
        let small = if keeps_precision { compute } else { promoted };
        let operand = |(&(name, role, _), arg): (&(&str, Role, _), &'a Arg)| {
            let (source, rounded) = match (role, arg) {
                (Role::Pattern, _) => (Source::Unread, compute),
                (Role::Mask, Arg::Tensor(mask)) if mask.dtype() != DType::Bool => {
                    return Err(Error::invalid(name, format!("must be bool, got {}", mask.dtype())));
                }
                (Role::Mask, Arg::Tensor(mask)) => (Source::Tensor(mask), DType::Bool),
                (_, Arg::Tensor(layout)) => (Source::Tensor(layout), if layout.rank() == 0 { small } else { promoted }),
                _ => (Source::Number, small),
            };
            Ok(Operand { source, rounded })
        };
        let operands = entry.operands.iter().zip(args.iter()).map(operand).collect::<Result<_>>()?;
        Ok(Self { defined, operands, promoted, compute, result: rule.result(promoted) })
    }

    /// The operand that is the whole formula, for an op that only copies or converts.
    pub fn copied(&self) -> Option<usize> {
        self.defined.entry.operands.iter().position(|operand| operand.0 == self.defined.entry.text)
    }

    pub(super) fn output(&self, args: &Args) -> Result<Layout> {
        let entry = &self.defined.entry;
        let mut shape = Dims::new();
        for (arg, &(name, ..)) in args.iter().zip(&entry.operands) {
            let Arg::Tensor(layout) = arg else { continue };
            let refuse = || Error::invalid(name, format!("must broadcast with {shape:?}, got {:?}", layout.shape()));
            let joint = broadcast_shapes(&shape, layout.shape());
            let grows_a_pattern = name != entry.operands[0].0 && entry.operands[0].1 == Role::Pattern;
            shape = joint.filter(|joint| !grows_a_pattern || *joint == shape).ok_or_else(refuse)?;
        }
        let dtype = if args.has(entry.operands.len()) { args.dtype(entry.operands.len()) } else { self.result };
        if kind(dtype) < kind(self.result) && self.copied().is_none() {
            return Err(Error::invalid(
                "dtype",
                format!("cannot hold the result, which is {}; got {dtype}", self.result),
            ));
        }
        let mut tensors: SmallVec<[_; 4]> = args.tensors().collect();
        if entry.rule.strides == Strides::SecondLeads {
            tensors.reverse();
        }
        let has_number = args.iter().any(|arg| matches!(arg, Arg::Number(_)));
        match (entry.rule.gives, entry.rule.strides) {
            (Gives::First, _) if self.copied().is_some() => strides::preserved(tensors[0], dtype),
            (Gives::First, _) => Layout::contiguous("out", dtype, &shape),
            _ if entry.name == "pow" && matches!(args.at(0), Arg::Number(_)) => {
                Layout::contiguous("out", dtype, &shape)
            }
            (_, Strides::InOrder | Strides::SecondLeads) => strides::elementwise(&tensors, has_number, dtype, &shape),
            (_, Strides::TensorsLead) => strides::elementwise(&tensors, false, dtype, &shape),
            (_, Strides::TwoSteps) if self.promoted.is_float() => {
                let first = strides::elementwise(&tensors, false, dtype, &shape)?;
                strides::elementwise(&[&first], true, dtype, &shape)
            }
            (_, Strides::LikeFirst | Strides::TwoSteps) => strides::preserved(tensors[0], dtype),
        }
    }

    /// Steps through `tensor`, broadcast, in the order of `out`'s memory.
    pub fn walk(tensor: &Layout, out: &Layout) -> Walk<1> {
        let strides = tensor.broadcast_strides(tensor.rank(), out.rank());
        Walk::new(out.order().into_iter().map(|dim| (out.shape()[dim], [strides[dim]])))
    }
}
