//! How a plugin's call of another op crosses the boundary, in either direction.

use std::ptr::null;

use gemcut_abi::*;

use super::wire::{self, c_layout, read, slice};
use crate::call::tensor_ref::Memory;
use crate::call::tensor_ref::{Location, Loop, MAX_LOOPS, OpArg, TensorRef};
use crate::call::value::Value;
use crate::plan::planner::Planner;
use crate::types::error::{Error, Result};
use crate::types::layout::ALIGNMENT;

/// A tensor as C sees it. It points into the [`TensorRef`] that it was made from.
pub(super) struct CTensor {
    pub tensor: GemcutTensorRef,
    _layout: Box<GemcutLayout>,
}

impl CTensor {
    pub(super) fn new(tensor: &TensorRef) -> Self {
        let Location { memory, offset, steps } = tensor.location;
        let (kind, index, bytes) = match memory {
            Memory::Input(index) => (GEMCUT_PATCH_INPUT, index, 0),
            Memory::Output(index) => (GEMCUT_PATCH_OUTPUT, index, 0),
            Memory::Workspace { offset, bytes } => (GEMCUT_PATCH_WORKSPACE, offset, bytes),
        };
        let (size, layout) = (size_of::<GemcutTensorRef>(), Box::new(c_layout(tensor.layout())));
        Self { tensor: GemcutTensorRef { size, kind, index, bytes, offset, steps, layout: &*layout }, _layout: layout }
    }
}

/// The tensor, as aligned as `given` says.
///
/// # Safety
/// `given` follows the ABI.
pub(super) unsafe fn tensor(given: &GemcutTensorRef) -> Result<TensorRef> {
    let memory = match given.kind {
        GEMCUT_PATCH_INPUT => Memory::Input(given.index),
        GEMCUT_PATCH_OUTPUT => Memory::Output(given.index),
        GEMCUT_PATCH_WORKSPACE => Memory::Workspace { offset: given.index, bytes: given.bytes },
        kind => return Err(Error::registration(format!("a tensor's memory is of the unknown kind {kind}"))),
    };
    // SAFETY: passed on from the caller.
    let layout = unsafe { wire::layout(&read(given.layout)?) }?;
    Ok(TensorRef::at(Location { memory, offset: given.offset, steps: given.steps }, layout))
}

/// In the host: the same, as aligned as its place in the planned call's memory makes it.
///
/// # Safety
/// `given` follows the ABI.
pub(super) unsafe fn placed_tensor(planner: &Planner<'_>, given: &GemcutTensorRef) -> Result<TensorRef> {
    // SAFETY: passed on from the caller.
    let tensor = unsafe { tensor(given) }?;
    let base = match tensor.memory() {
        Memory::Input(position) => planner.args.get_tensor(position).map(|layout| layout.alignment()),
        Memory::Output(position) => planner.outputs.get(position).map(|layout| layout.alignment()),
        Memory::Workspace { offset, .. } => Some(offset | ALIGNMENT),
    };
    let moves = given.steps.iter().fold(given.offset, |bits, step| bits | step);
    let layout = tensor.layout().clone().at_address(base.unwrap_or(ALIGNMENT) | moves as usize);
    Ok(TensorRef::at(tensor.location, layout))
}

/// `tensor` is the C form of the argument's tensor, if it is one.
pub(super) fn c_arg(arg: &OpArg<'_>, tensor: Option<&CTensor>) -> Result<GemcutOpArg> {
    let none = GemcutOpArg {
        size: size_of::<GemcutOpArg>(),
        kind: GEMCUT_ARG_NONE,
        dtype: 0,
        tensor: tensor.map_or(null(), |tensor| &tensor.tensor),
        integer: 0,
        real: 0.0,
        integers: null(),
        integer_count: 0,
        depth: 0,
        step: 0,
    };
    Ok(match *arg {
        OpArg::Tensor(_) => GemcutOpArg { kind: GEMCUT_ARG_TENSOR, ..none },
        OpArg::Forward(position) => GemcutOpArg { kind: GEMCUT_ARG_FORWARD, integer: position as i64, ..none },
        OpArg::Counter { of, start, step } => {
            GemcutOpArg { kind: GEMCUT_ARG_COUNTER, integer: start, depth: of.0, step, ..none }
        }
        OpArg::Value(Value::None) => none,
        OpArg::Value(Value::Int(integer)) => GemcutOpArg { kind: GEMCUT_ARG_INT, integer, ..none },
        OpArg::Value(Value::Bool(truth)) => GemcutOpArg { kind: GEMCUT_ARG_BOOL, integer: truth.into(), ..none },
        OpArg::Value(Value::Float(real)) => GemcutOpArg { kind: GEMCUT_ARG_FLOAT, real, ..none },
        OpArg::Value(Value::DType(dtype)) => GemcutOpArg { kind: GEMCUT_ARG_DTYPE, dtype: dtype as u32, ..none },
        OpArg::Value(Value::Ints(values)) => {
            GemcutOpArg { kind: GEMCUT_ARG_INTS, integers: values.as_ptr(), integer_count: values.len(), ..none }
        }
        OpArg::Value(value) => {
            return Err(Error::registration(format!("{} can only be forwarded to another op", value.kind_name())));
        }
    })
}

/// # Safety
/// `given` follows the ABI, and its list of integers lives for `'a`.
pub(super) unsafe fn arg<'a>(planner: &Planner<'_>, given: &GemcutOpArg) -> Result<OpArg<'a>> {
    // SAFETY: passed on from the caller.
    unsafe {
        Ok(match given.kind {
            GEMCUT_ARG_TENSOR => OpArg::Tensor(placed_tensor(planner, &read(given.tensor)?)?),
            GEMCUT_ARG_FORWARD => OpArg::Forward(given.integer as usize),
            GEMCUT_ARG_COUNTER if given.depth < MAX_LOOPS => {
                OpArg::Counter { of: Loop(given.depth), start: given.integer, step: given.step }
            }
            GEMCUT_ARG_NONE => OpArg::Value(Value::None),
            GEMCUT_ARG_INT => given.integer.into(),
            GEMCUT_ARG_BOOL => (given.integer != 0).into(),
            GEMCUT_ARG_FLOAT => given.real.into(),
            GEMCUT_ARG_DTYPE => wire::dtype(given.dtype)?.into(),
            GEMCUT_ARG_INTS => slice(given.integers, given.integer_count).into(),
            kind => return Err(Error::registration(format!("an op cannot be given an argument of kind {kind}"))),
        })
    }
}
