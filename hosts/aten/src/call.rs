//! A call of an ATen overload, and the call of our op that an adapter makes of it.

use gemcut_runtime::{DType, Device, Dims, Value, View};
use smallvec::SmallVec;

/// Why a call is left to PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decline {
    /// PyTorch raises an error for it.
    Invalid(&'static str),
    /// We do not serve it, although PyTorch may.
    Unsupported(&'static str),
}

/// The address of a tensor that an adapter made up to give the first output's layout. No memory is there.
pub const PATTERN_ADDRESS: usize = 256;

/// What an adapter gives.
pub(crate) type Adaptation<'a> = Result<Adapted<'a>, Decline>;

/// PyTorch's `memory_format` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum MemoryFormat {
    Contiguous,
    Preserve,
    ChannelsLast,
    ChannelsLast3d,
}

/// One of PyTorch's global switches, or a fact about it.
#[derive(Clone, Copy, Debug)]
#[repr(i32)]
pub enum Setting {
    /// f32 products on this kind of device may round their inputs, as to TF32, and no `at::NoTF32Guard` forbids it.
    AllowTf32,
    /// Products on this kind of device are to use TunableOp, or to leave some compute units free.
    CustomMatmul,
    /// f16 products are to accumulate in f16, or to do without split-K.
    CustomF16Matmul,
    /// bf16 products are to do without split-K.
    CustomBf16Matmul,
    /// `torch.use_deterministic_algorithms(True)`.
    Deterministic,
    /// It is a later release than 2.11, the last that was tested on a GPU.
    NewerThanTested,
    /// Convolutions on this kind of device go to a library that keeps the channels-last format.
    ChannelsLastConvolution,
}

/// A call of an overload.
pub struct AtenCall<'a> {
    /// In ATen's order, less any `out=`. A wrapped number is a number. What is absent is [`Value::None`], and so are
    /// layouts and devices, which the host has checked, and the three that follow.
    pub args: &'a [Value<'a>],
    /// The lists of tensors or of scalars among the arguments, end to end and of one length. A missing tensor is
    /// [`Value::None`], as are the items of a later list that is empty.
    pub list: &'a [Value<'a>],
    /// The string among the arguments.
    pub text: Option<&'a str>,
    /// The memory format among the arguments.
    pub memory_format: Option<MemoryFormat>,
    /// The tensors that it writes, in place or as `out=`. They become the op's first outputs.
    pub written: &'a [View<'a>],
    /// Where it would run.
    pub device: Device,
    /// Whether PyTorch has the tensors on a GPU. It may have them on the CPU while `device` is a simulated GPU.
    pub on_gpu: bool,
    /// Whether they are on the `gemcut` device, where PyTorch has no kernel of its own. Then `on_gpu` is true, dtypes
    /// follow CUDA's rules and values the CPU's, and neither strides nor PyTorch's random stream need be reproduced.
    pub on_own_device: bool,
    /// Whether it is a step of a compiled graph, which it would cut in two if it were left to PyTorch.
    pub in_graph: bool,
    /// Whether serving it commits Gemcut to its gradient too.
    pub with_gradient: bool,
    /// Whether the first tensor starts its storage and reaches to the end of it.
    pub spans_storage: bool,
    /// `torch.get_default_dtype()`.
    pub default_dtype: DType,
    /// Reads a switch.
    pub setting: &'a dyn Fn(Setting) -> bool,
}

impl<'a> AtenCall<'a> {
    pub(crate) fn tensor(&self, position: usize) -> Result<View<'a>, Decline> {
        match self.args.get(position) {
            Some(Value::Tensor(view)) => Ok(*view),
            _ => Err(Decline::Unsupported("an argument is not a tensor")),
        }
    }

    /// The dtype among the arguments.
    pub(crate) fn dtype(&self) -> Option<DType> {
        self.args.iter().find_map(|arg| if let Value::DType(dtype) = arg { Some(*dtype) } else { None })
    }

    /// The elements in its largest tensor.
    pub fn numel(&self) -> usize {
        let count = |arg: &Value<'_>| if let Value::Tensor(view) = arg { view.shape.iter().product() } else { 0 };
        self.args.iter().chain(self.list).map(count).max().unwrap_or(0)
    }

    /// A tensor that stands for a shape, strides and a dtype, and is never read.
    pub(crate) fn pattern(&self, dtype: DType, shape: &'a [usize], strides: &'a [isize]) -> View<'a> {
        View::new(self.device, std::ptr::without_provenance_mut(PATTERN_ADDRESS), dtype, shape, strides)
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

/// A call of one of our ops.
#[derive(Default)]
pub struct Adapted<'a> {
    /// A position in [`Overload::ops`](crate::Overload::ops).
    pub op: usize,
    /// Its arguments.
    pub args: SmallVec<[Value<'a>; 8]>,
    /// The op's last outputs, in place of [`AtenCall::written`]. They view the tensors that the overload may write, and
    /// follow those that it returns as new ones.
    pub into: SmallVec<[View<'a>; 2]>,
    /// A bit for each result that PyTorch returns as an undefined tensor. The op makes that output empty.
    pub undefined: u8,
}

impl<'a> Adapted<'a> {
    /// A call of the overload's first op.
    #[inline]
    pub(crate) fn new(args: &[Value<'a>]) -> Self {
        Self { op: 0, args: SmallVec::from_slice(args), into: SmallVec::new(), undefined: 0 }
    }
}
