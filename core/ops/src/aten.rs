//! How PyTorch's ATen overloads map onto our ops. Each family lists its own, and a host walks the lists.

use gemcut_runtime::{Device, Dims, Value, View};
use smallvec::SmallVec;

/// Why a call is left to PyTorch.
pub type Decline = &'static str;

/// A call of an overload, with its arguments in ATen's order.
pub struct AtenCall<'a> {
    /// The arguments. Layouts, devices and memory formats, which the host has checked, are [`Value::None`].
    pub args: &'a [Value<'a>],
    /// Where it would run.
    pub device: Device,
    /// Whether PyTorch has the tensors on a GPU.
    pub on_gpu: bool,
    /// Whether the first tensor starts its storage and reaches to the end of it.
    pub spans_storage: bool,
}

impl<'a> AtenCall<'a> {
    pub(crate) fn tensor(&self, position: usize) -> Result<View<'a>, Decline> {
        match self.args.get(position) {
            Some(Value::Tensor(view)) => Ok(*view),
            _ => Err("an argument is not a tensor"),
        }
    }
}

/// Room for a shape and strides that an adapter makes up.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Scratch {
    pub shape: Dims,
    pub strides: Dims<isize>,
    pub ints: Dims<i64>,
}

/// The op's arguments, and the tensor to write into if the overload works in place.
pub type Adapted<'a> = (SmallVec<[Value<'a>; 8]>, Option<View<'a>>);

/// One overload that we can serve.
pub struct Overload {
    /// As in `add.Tensor` or `neg`.
    pub name: &'static str,
    /// The `torch` function that reaches it, which users may name instead.
    pub function: &'static str,
    /// Our op. The overload returns its first outputs.
    pub op: &'static str,
    /// Declines whatever PyTorch would answer differently.
    pub adapt: for<'a> fn(&AtenCall<'a>, &'a mut Scratch) -> Result<Adapted<'a>, Decline>,
    /// Whether it is on by default for CPU tensors.
    pub on_cpu: bool,
    /// Whether calls like this one were measured to be no slower than PyTorch's. Only those are served by default.
    pub is_fast: fn(&AtenCall<'_>) -> bool,
}

/// Every overload.
pub fn overloads() -> impl Iterator<Item = &'static Overload> {
    [crate::distance::OVERLOADS, crate::copy::OVERLOADS, crate::random::OVERLOADS].into_iter().flatten()
}

/// For an overload whose arguments are the op's.
pub fn unchanged<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    Ok((SmallVec::from_slice(call.args), None))
}
