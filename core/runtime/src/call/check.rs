//! The checks that every op shares, so that backends see only sound arguments.

use crate::call::args::{Arg, Args};
use crate::call::overlap::{check_no_overlap, is_in_place};
use crate::call::schema::{ArgKind, ArgSpec, Schema};
use crate::call::value::{Value, View};
use crate::device::handle::Device;
use crate::types::dtype::DType;
use crate::types::error::{Error, ErrorKind, Result};
use crate::types::layout::Layout;

pub(crate) struct Call {
    pub args: Args,
    pub outputs: Vec<Layout>,
    pub in_place: bool,
}

impl Call {
    /// `infer` is the op's own check, which lays out its outputs.
    pub(crate) fn check(
        schema: &Schema,
        device: Device,
        (values, given): (&[Value<'_>], &[View<'_>]),
        infer: impl FnOnce(&Args) -> Result<Vec<Layout>>,
    ) -> Result<Self> {
        check_count(schema, values.len())?;
        let args =
            filled(schema, values).map(|(spec, value)| check_arg(spec, value, device)).collect::<Result<Args>>()?;
        let inferred = infer(&args)?;
        let outputs =
            if given.is_empty() { inferred } else { check_outputs(schema, device, values, given, &inferred)? };
        Ok(Self { args, outputs, in_place: is_in_place(schema, values, given) })
    }

    /// Whether a plan of this call can run another: one that differs only in what is read at run time.
    pub(crate) fn check_repeat(
        &self,
        schema: &Schema,
        device: Device,
        values: &[Value<'_>],
        outputs: &[View<'_>],
    ) -> Result<()> {
        let planned = self.args.count();
        if values.len().max(schema.args.len()) != planned {
            return Err(miscount("arguments", planned, values.len()));
        }
        if outputs.len() != self.outputs.len() {
            return Err(miscount("outputs", self.outputs.len(), outputs.len()));
        }
        for ((spec, value), planned) in filled(schema, values).zip(self.args.iter()) {
            check_as_planned(spec.name, &check_arg(spec, value, device)?, planned)?;
        }
        for (position, (view, planned)) in outputs.iter().zip(&self.outputs).enumerate() {
            let name = &schema.output_name(position);
            check_as_planned(name, &Arg::Tensor(check_view(name, view, device)?), &Arg::Tensor(planned.clone()))?;
        }
        check_no_overlap(schema, values, outputs)?;
        let has_elements = self.outputs.iter().any(|output| output.numel() > 0);
        if !self.in_place && has_elements && is_in_place(schema, values, outputs) {
            return Err(Error::invalid(&schema.output_name(0), "is one of the inputs, but the plan was not made so"));
        }
        Ok(())
    }

    /// The dtype that heuristics see: the first tensor's.
    pub(crate) fn dtype(&self) -> DType {
        self.args.tensors().chain(&self.outputs).next().map_or(DType::F32, Layout::dtype)
    }
}

fn check_as_planned(name: &str, given: &Arg, planned: &Arg) -> Result<()> {
    let same = match (given, planned) {
        (Arg::Tensor(a), Arg::Tensor(b)) => {
            (a.dtype(), a.shape()) == (b.dtype(), b.shape())
                && (a.numel() == 0 || a.alignment() >= b.alignment() && same_steps(a, b))
        }
        (Arg::Int(a), Arg::Int(b)) => a == b,
        (Arg::Float(a), Arg::Float(b)) => a.to_bits() == b.to_bits(),
        (Arg::Ints(a), Arg::Ints(b)) => a == b,
        (Arg::DType(a), Arg::DType(b)) | (Arg::Number(a), Arg::Number(b)) => a == b,
        (Arg::RunTime, Arg::RunTime) | (Arg::None, Arg::None) => true,
        _ => false,
    };
    if same {
        Ok(())
    } else {
        Err(Error::invalid(name, format!("is not as it was planned: {given:?}, not {planned:?}")))
    }
}

/// A dimension of one element may have any stride.
fn same_steps(a: &Layout, b: &Layout) -> bool {
    (0..a.rank()).all(|dim| a.shape()[dim] == 1 || a.strides()[dim] == b.strides()[dim])
}

/// Fails if a call cannot have `count` values.
pub(crate) fn check_count(schema: &Schema, count: usize) -> Result<()> {
    match count.saturating_sub(schema.args.len()) {
        0 => Ok(()),
        _ if schema.arg_lists == 0 => Err(miscount("arguments", schema.args.len(), count)),
        further if further.is_multiple_of(schema.arg_lists) => Ok(()),
        _ => Err(Error::invalid(schema.args[schema.args.len() - 1].name, "must be as long as the other lists")),
    }
}

pub(crate) fn miscount(what: &str, expected: usize, got: usize) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("the op has {expected} {what}, but {got} were given"))
}

/// Each argument with its value, defaults filled in.
#[inline]
pub(crate) fn filled<'a, 'v>(
    schema: &'a Schema,
    values: &'a [Value<'v>],
) -> impl Iterator<Item = (&'a ArgSpec, &'a Value<'v>)> {
    (0..schema.args.len().max(values.len())).map_while(|position| {
        let spec = schema.arg_at(position)?;
        Some((spec, values.get(position).filter(|value| !matches!(value, Value::None)).unwrap_or(&spec.default)))
    })
}

pub(crate) fn check_arg(spec: &ArgSpec, value: &Value<'_>, device: Device) -> Result<Arg> {
    let expected = match (spec.kind.item(), *value) {
        (ArgKind::Tensor | ArgKind::Operand, Value::Tensor(view)) => {
            return check_view(spec.name, &view, device).map(Arg::Tensor);
        }
        (ArgKind::Operand, _) if value.number().is_some() => {
            return Ok(value.number().map_or(Arg::None, |(_, kind)| Arg::Number(kind)));
        }
        (ArgKind::Bool, Value::Bool(value)) => return Ok(Arg::Int(value.into())),
        (ArgKind::Bool, Value::Int(value @ (0 | 1))) => return Ok(Arg::Int(value)),
        (ArgKind::Int, Value::Int(value)) => return Ok(Arg::Int(value)),
        (ArgKind::Float, Value::Float(value)) => return Ok(Arg::Float(value)),
        (ArgKind::Float, Value::Int(value)) => return Ok(Arg::Float(value as f64)),
        (ArgKind::Ints, Value::Ints(values)) => return Ok(Arg::Ints(values.to_vec())),
        (ArgKind::DType, Value::DType(dtype)) => return Ok(Arg::DType(dtype)),
        (ArgKind::Scalar, Value::Int(_) | Value::Float(_) | Value::Bool(_))
        | (ArgKind::Generator, Value::Generator(_)) => {
            return Ok(Arg::RunTime);
        }
        (_, Value::None) if spec.required => return Err(Error::invalid(spec.name, "is required")),
        (_, Value::None) => return Ok(Arg::None),
        (ArgKind::Tensor | ArgKind::Tensors, _) => "a tensor",
        (ArgKind::Operand | ArgKind::Operands, _) => "a tensor or a number",
        (ArgKind::Bool, _) => "true or false",
        (ArgKind::Int, _) => "an integer",
        (ArgKind::Float | ArgKind::Scalar, _) => "a number",
        (ArgKind::Ints, _) => "a list of integers",
        (ArgKind::DType, _) => "a dtype",
        (ArgKind::Generator, _) => "a generator",
    };
    Err(Error::invalid(spec.name, format!("must be {expected}, got {}", value.kind_name())))
}

fn check_view(name: &str, view: &View<'_>, device: Device) -> Result<Layout> {
    if view.device != device {
        return Err(Error::invalid(
            name,
            format!("must be on {device} with the rest of the call, but is on {}", view.device),
        ));
    }
    let layout = Layout::new(name, view.dtype, view.shape, view.strides)?.at_address(view.data.addr());
    if layout.numel() > 0 && view.data.is_null() {
        return Err(Error::invalid(name, "has elements, but its data pointer is null"));
    }
    if layout.numel() > 0 && layout.alignment() < view.dtype.size() {
        return Err(Error::invalid(
            name,
            format!("must be aligned to the {} bytes of {}", view.dtype.size(), view.dtype),
        ));
    }
    Ok(layout)
}

fn check_outputs(
    schema: &Schema,
    device: Device,
    values: &[Value<'_>],
    given: &[View<'_>],
    inferred: &[Layout],
) -> Result<Vec<Layout>> {
    if given.len() != inferred.len() {
        return Err(miscount("outputs", inferred.len(), given.len()));
    }
    let check = |(position, (view, wanted)): (usize, (&View<'_>, &Layout))| {
        let name = &schema.output_name(position);
        let layout = check_view(name, view, device)?;
        check_output(name, &layout, wanted).map(|()| layout)
    };
    let layouts = given.iter().zip(inferred).enumerate().map(check).collect::<Result<_>>()?;
    check_no_overlap(schema, values, given).map(|()| layouts)
}

pub(crate) fn check_output(name: &str, given: &Layout, wanted: &Layout) -> Result<()> {
    let [(dtype, shape), (wanted_dtype, wanted_shape)] = [given, wanted].map(|layout| (layout.dtype(), layout.shape()));
    if (dtype, shape) != (wanted_dtype, wanted_shape) {
        return Err(Error::invalid(name, format!("must be {wanted_dtype}{wanted_shape:?}, got {dtype}{shape:?}")));
    }
    if given.may_overlap_itself() {
        return Err(Error::invalid(name, format!("must not overlap itself, but has strides {:?}", given.strides())));
    }
    Ok(())
}
