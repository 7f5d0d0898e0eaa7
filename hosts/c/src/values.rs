//! The arguments and outputs of a call, from C's types to the dispatcher's.

use gemcut::dlpack::{DLDevice, Described, Descriptor, TypeCode};
use gemcut::host::{Op, Philox, Value, View};
use gemcut::{Device, Error, Result};
use smallvec::SmallVec;

use crate::pointers::{given, list};

/// Left out, so that its default applies.
pub const GEMCUT_VALUE_NONE: u32 = 0;
/// `as.tensor`.
pub const GEMCUT_VALUE_TENSOR: u32 = 1;
/// `as.integer`.
pub const GEMCUT_VALUE_INT: u32 = 2;
/// `as.real`.
pub const GEMCUT_VALUE_FLOAT: u32 = 3;
/// `as.integer`, which is true unless it is 0.
pub const GEMCUT_VALUE_BOOL: u32 = 4;
/// `as.ints`.
pub const GEMCUT_VALUE_INTS: u32 = 5;
/// `as.dtype`.
pub const GEMCUT_VALUE_DTYPE: u32 = 6;
/// `as.generator`.
pub const GEMCUT_VALUE_GENERATOR: u32 = 7;

/// A list of integers, such as a size. Any list may have 2^20 items.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct gemcut_ints {
    pub items: *const i64,
    pub count: usize,
}

/// A place in the Philox4x32-10 random stream. After a run, add gemcut_plan_counters to `offset`.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct gemcut_generator {
    pub seed: u64,
    pub offset: u64,
}

/// What a gemcut_value holds.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub union gemcut_payload {
    pub tensor: *const Descriptor,
    pub integer: i64,
    pub real: f64,
    pub ints: gemcut_ints,
    pub dtype: TypeCode,
    pub generator: gemcut_generator,
}

/// One argument of an op. A list of tensors comes last, as one value for each.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct gemcut_value {
    /// One of GEMCUT_VALUE_*, which says which field of `as` is set.
    pub kind: u32,
    #[allow(missing_docs)]
    pub r#as: gemcut_payload,
}

type Few<T> = SmallVec<[T; 8]>;

enum Held<'a> {
    Tensor(Described),
    Plain(Value<'a>),
}

/// What a call is read for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A tensor may have no memory yet.
    Planning,
    Running,
}

/// Where a call's tensors are.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub device: Device,
    /// Whether they are in host memory, though the device has its own, and so are copied there and back.
    pub is_staged: bool,
}

impl Placement {
    /// The first tensor decides. Only a device whose memory DLPack cannot name takes the host's in its place.
    ///
    /// # Safety
    /// As for [`with_call`].
    pub(crate) unsafe fn of(
        device: Device,
        args: (*const gemcut_value, usize),
        outputs: (*const Descriptor, usize),
    ) -> Self {
        // SAFETY: passed on from the caller. `with_call` reports a list or a tensor that is null.
        let first = || unsafe {
            let inputs = list("args", args.0, args.1).ok()?.iter().filter(|value| value.kind == GEMCUT_VALUE_TENSOR);
            let mut tensors = inputs.filter_map(|value| given("args", value.r#as.tensor).ok());
            tensors.next().or(list("outputs", outputs.0, outputs.1).ok()?.first()).map(|tensor| tensor.device)
        };
        Self { device, is_staged: !DLDevice::of(device).is_named() && first().is_some_and(DLDevice::is_host) }
    }

    pub(crate) fn memory(self) -> DLDevice {
        if self.is_staged { DLDevice::HOST } else { DLDevice::of(self.device) }
    }
}

/// A tensor with no data is taken to be at `stand_in`.
///
/// # Safety
/// `tensor` is as DLPack describes.
unsafe fn read_tensor(name: &str, tensor: &Descriptor, placement: Placement, stand_in: *mut u8) -> Result<Described> {
    let Placement { device, is_staged } = placement;
    if !(if is_staged { tensor.device.is_host() } else { tensor.device.suits(device) }) {
        let [DLDevice(kind, id), DLDevice(own_kind, own_id)] = [tensor.device, placement.memory()];
        let wanted = if is_staged { "the host with the first tensor".into() } else { device.to_string() };
        let problem = format!("must be on {wanted}, DLPack's device ({own_kind}, {own_id}), but is on ({kind}, {id})");
        return Err(Error::invalid(name, problem));
    }
    let data = if tensor.data.is_null() { stand_in } else { tensor.data };
    // SAFETY: passed on from the caller.
    unsafe { Descriptor { data, ..*tensor }.read(name) }
}

/// # Safety
/// The field that `kind` names is set, and valid for `'a`.
unsafe fn hold<'a>(name: &str, value: &gemcut_value, placement: Placement, stand_in: *mut u8) -> Result<Held<'a>> {
    let payload = &value.r#as;
    // SAFETY: passed on from the caller.
    Ok(Held::Plain(unsafe {
        match value.kind {
            GEMCUT_VALUE_NONE => Value::None,
            GEMCUT_VALUE_TENSOR => {
                return read_tensor(name, given(name, payload.tensor)?, placement, stand_in).map(Held::Tensor);
            }
            GEMCUT_VALUE_INT => Value::Int(payload.integer),
            GEMCUT_VALUE_FLOAT => Value::Float(payload.real),
            GEMCUT_VALUE_BOOL => Value::Bool(payload.integer != 0),
            GEMCUT_VALUE_INTS => Value::Ints(list(name, payload.ints.items, payload.ints.count)?),
            GEMCUT_VALUE_DTYPE => Value::DType(payload.dtype.dtype(name)?),
            GEMCUT_VALUE_GENERATOR => Value::Generator(Philox::new(payload.generator.seed, payload.generator.offset)),
            kind => return Err(Error::invalid(name, format!("has the unknown kind {kind}"))),
        }
    }))
}

/// Gives `work` the call as the dispatcher takes it.
///
/// # Safety
/// Each list is null or holds that many valid items.
pub(crate) unsafe fn with_call<T>(
    purpose: Purpose,
    (op, placement): (Op, Placement),
    args: (*const gemcut_value, usize),
    outputs: (*const Descriptor, usize),
    work: impl FnOnce(&[Value<'_>], &[View<'_>]) -> Result<T>,
) -> Result<T> {
    let (schema, device) = (op.schema(), placement.device);
    let arg_name = |position| schema.arg_at(position).map_or("args", |spec| spec.name);
    // Past any real address, and 256 TiB apart.
    let stand_in = |slot: usize| {
        std::ptr::without_provenance_mut(if purpose == Purpose::Planning { (1 << 58) + (slot << 48) } else { 0 })
    };
    // SAFETY: passed on from the caller.
    let read = || unsafe {
        let (args, outputs) = (list("args", args.0, args.1)?.iter(), list("outputs", outputs.0, outputs.1)?.iter());
        let args = args.enumerate().map(|(position, value)| hold(arg_name(position), value, placement, stand_in(1)));
        let outputs = outputs
            .enumerate()
            .map(|(position, out)| read_tensor(&schema.output_name(position), out, placement, stand_in(2 + position)));
        Ok((args.collect::<Result<Few<_>>>()?, outputs.collect::<Result<Few<_>>>()?))
    };
    let (held, outputs) = read().map_err(|error: Error| error.context(op.name()))?;
    let values = held.iter().map(|held| match held {
        Held::Tensor(tensor) => Value::Tensor(tensor.view(device)),
        Held::Plain(value) => *value,
    });
    work(&values.collect::<Few<_>>(), &outputs.iter().map(|output| output.view(device)).collect::<Few<_>>())
}
