//! Checks a call that a planner makes of another op, as `call/check.rs` checks a host's.

use crate::call::args::{Arg, Args};
use crate::call::check::{Call, check_arg, check_count, check_output, miscount};
use crate::call::schema::{ArgKind, ArgSpec, Schema};
use crate::call::tensor_ref::Memory;
use crate::call::tensor_ref::{OpArg, TensorRef};
use crate::call::value::Value;
use crate::device::handle::Device;
use crate::plan::step::{OperandSource, operand};
use crate::types::dtype::DType;
use crate::types::error::{Error, Result};
use crate::types::layout::Layout;

/// The plan that makes the call, as far as it has got.
pub(crate) struct Caller<'a> {
    pub device: Device,
    pub schema: &'a Schema,
    pub call: &'a Call,
    pub workspace: usize,
    /// The iterations of each loop that is open, outermost first.
    pub loops: &'a [usize],
}

impl Caller<'_> {
    /// The checked arguments, and where each one's value comes from when the plan runs.
    pub(crate) fn arguments(&self, schema: &Schema, given: &[OpArg<'_>]) -> Result<(Args, Vec<OperandSource>)> {
        check_count(schema, given.len())?;
        let specs = (0..schema.args.len().max(given.len())).map_while(|position| schema.arg_at(position));
        let values = given.iter().chain(std::iter::repeat(&OpArg::Value(Value::None)));
        let checked = specs.zip(values).map(|(spec, value)| self.argument(spec, value)).collect::<Result<Vec<_>>>()?;
        let (args, sources): (Vec<_>, _) = checked.into_iter().unzip();
        Ok((args.into_iter().collect(), sources))
    }

    fn argument(&self, spec: &ArgSpec, given: &OpArg<'_>) -> Result<(Arg, OperandSource)> {
        let check = |value: Value<'_>| check_arg(spec, &value, self.device);
        match *given {
            OpArg::Tensor(ref tensor) if matches!(spec.kind.item(), ArgKind::Tensor | ArgKind::Operand) => {
                self.check_bounds(spec.name, tensor)?;
                Ok((Arg::Tensor(tensor.layout().clone()), OperandSource::Tensor(tensor.location)))
            }
            OpArg::Tensor(_) => Err(Error::invalid(spec.name, "must not be a tensor")),
            OpArg::Value(Value::Tensor(_)) => Err(Error::invalid(spec.name, "must be one of the plan's own tensors")),
            OpArg::Value(Value::None) => Ok((check(spec.default)?, OperandSource::Fixed(operand(&spec.default)))),
            OpArg::Value(value) => Ok((check(value)?, OperandSource::Fixed(operand(&value)))),
            OpArg::Counter { of, start, step } => match check(Value::Int(start))? {
                arg @ (Arg::RunTime | Arg::Number(_)) if of.0 < self.loops.len() => {
                    Ok((arg, OperandSource::Counter { of, start, step }))
                }
                _ => Err(Error::invalid(
                    spec.name,
                    "cannot be a counter: it is fixed in the plan, or the loop has ended",
                )),
            },
            OpArg::Forward(position) => self.forward(spec, position),
        }
    }

    fn forward(&self, spec: &ArgSpec, position: usize) -> Result<(Arg, OperandSource)> {
        let missing = || Error::invalid(spec.name, format!("is argument {position}, which the caller lacks"));
        let fixed = |value| self.argument(spec, &OpArg::Value(value));
        // Only the kind of a value that arrives later is checked.
        let example = match *self.call.args.iter().nth(position).ok_or_else(missing)? {
            Arg::Tensor(ref layout) => {
                return self.argument(spec, &OpArg::Tensor(TensorRef::new(Memory::Input(position), layout.clone())));
            }
            Arg::Int(value) => return fixed(Value::Int(value)),
            Arg::Float(value) => return fixed(Value::Float(value)),
            Arg::Ints(ref values) => return fixed(Value::Ints(values)),
            Arg::DType(dtype) => return fixed(Value::DType(dtype)),
            Arg::None => return fixed(Value::None),
            Arg::RunTime if spec.kind == ArgKind::Generator => Value::Generator(Default::default()),
            Arg::Number(DType::Bool) => Value::Bool(false),
            Arg::Number(DType::I64) => Value::Int(0),
            Arg::RunTime | Arg::Number(_) => Value::Float(0.0),
        };
        match check_arg(spec, &example, self.device)? {
            arg @ (Arg::RunTime | Arg::Number(_)) => Ok((arg, OperandSource::Forward(position))),
            _ => Err(Error::invalid(spec.name, "is fixed in the plan, but its value arrives only when that runs")),
        }
    }

    /// The call that reads `sources` and writes `outputs`, for which its op inferred the layouts `inferred`.
    pub(crate) fn call(
        &self,
        schema: &Schema,
        (args, sources): (Args, &[OperandSource]),
        inferred: &[Layout],
        outputs: &[TensorRef],
    ) -> Result<Call> {
        if outputs.len() != inferred.len() {
            return Err(miscount("outputs", inferred.len(), outputs.len()));
        }
        let mut in_place = false;
        for (position, output) in outputs.iter().enumerate() {
            let name = &schema.output_name(position);
            check_output(name, output.layout(), &inferred[position])?;
            self.check_bounds(name, output)?;
            if matches!(output.memory(), Memory::Input(_)) {
                return Err(Error::invalid(name, "must not be one of the caller's arguments"));
            }
            if outputs[..position].iter().any(|earlier| self.overlap(earlier, output)) {
                return Err(Error::invalid(name, "must not share memory with another output"));
            }
            for (index, (arg, source)) in args.iter().zip(sources).enumerate() {
                let (Arg::Tensor(layout), &OperandSource::Tensor(location)) = (arg, source) else { continue };
                let input = TensorRef::at(location, layout.clone());
                let may_be_output = self.may_be_output(input.memory(), output.memory()) && self.meet(&input, output);
                if !may_be_output && !self.overlap(&input, output) {
                    continue;
                }
                if !(schema.updated_by(position).any(|arg| arg == index) && is_same(&input, output)) {
                    return Err(match may_be_output {
                        true => Error::unsupported(format!("it calls {}, which cannot work in place", schema.name)),
                        false => Error::invalid(name, format!("must not share memory with argument {index}")),
                    });
                }
                in_place = true;
            }
        }
        Ok(Call { args, outputs: outputs.iter().map(|output| output.layout().clone()).collect(), in_place })
    }

    fn check_bounds(&self, name: &str, tensor: &TensorRef) -> Result<()> {
        let bounds = match tensor.memory() {
            Memory::Input(position) => self.call.args.get_tensor(position).map(Layout::extent),
            Memory::Output(position) => self.call.outputs.get(position).map(Layout::extent),
            Memory::Workspace { offset, bytes } => {
                (offset.saturating_add(bytes) <= self.workspace).then_some(0..bytes as isize)
            }
        };
        if tensor.layout().alignment() < tensor.layout().dtype().size() && tensor.layout().numel() > 0 {
            return Err(Error::invalid(name, "is not aligned to its elements"));
        }
        match (bounds, tensor.reach(self.loops)) {
            (Some(_), Some(_)) if tensor.layout().numel() == 0 => Ok(()),
            (Some(bounds), Some(reach)) if bounds.start as i128 <= reach.start && reach.end <= bounds.end as i128 => {
                Ok(())
            }
            _ => Err(Error::invalid(name, "reaches outside the memory that it is a part of")),
        }
    }

    fn overlap(&self, a: &TensorRef, b: &TensorRef) -> bool {
        let is_same_memory = match (a.memory(), b.memory()) {
            (Memory::Input(a), Memory::Input(b)) | (Memory::Output(a), Memory::Output(b)) => a == b,
            (Memory::Workspace { offset: a, .. }, Memory::Workspace { offset: b, .. }) => a == b,
            _ => false,
        };
        is_same_memory && self.meet(a, b)
    }

    /// Whether the caller works in place, and this argument of it may be this output.
    fn may_be_output(&self, input: Memory, output: Memory) -> bool {
        let (Memory::Input(arg), Memory::Output(position)) = (input, output) else { return false };
        let (input, output) = (self.call.args.tensor(arg), &self.call.outputs[position]);
        self.call.in_place && self.schema.updated_by(position).any(|updated| updated == arg) && is_alike(input, output)
    }

    /// For two tensors in one memory.
    fn meet(&self, a: &TensorRef, b: &TensorRef) -> bool {
        let has_elements = a.layout().numel() > 0 && b.layout().numel() > 0;
        let meet =
            a.reach(self.loops).zip(b.reach(self.loops)).is_some_and(|(a, b)| a.start < b.end && b.start < a.end);
        has_elements && meet
    }
}

/// For two tensors in one memory.
fn is_same(a: &TensorRef, b: &TensorRef) -> bool {
    (a.location.offset, a.location.steps) == (b.location.offset, b.location.steps) && is_alike(a.layout(), b.layout())
}

/// But for their alignment.
fn is_alike(a: &Layout, b: &Layout) -> bool {
    (a.dtype(), a.shape(), a.strides()) == (b.dtype(), b.shape(), b.strides())
}
