//! How PyTorch's ATen overloads map onto our ops. Each family lists its own, and a host walks the lists.

use std::sync::{Arc, LazyLock};

use gemcut_runtime::{DType, Device, Dims, Layout, Value, View};
use smallvec::SmallVec;

/// Why a call is left to PyTorch.
pub type Decline = &'static str;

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
}

/// A call of an overload.
pub struct AtenCall<'a> {
    /// In ATen's order, less any `out=`. A wrapped number is a number. What is absent is [`Value::None`], and so are
    /// layouts and devices, which the host has checked, and the three that follow.
    pub args: &'a [Value<'a>],
    /// The list of tensors among the arguments. A missing one is [`Value::None`].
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
            _ => Err("an argument is not a tensor"),
        }
    }

    /// The dtype among the arguments.
    pub(crate) fn dtype(&self) -> Option<DType> {
        self.args.iter().find_map(|arg| if let Value::DType(dtype) = arg { Some(*dtype) } else { None })
    }

    /// The elements in its largest tensor.
    pub(crate) fn largest(&self) -> usize {
        let count = |arg: &Value<'_>| if let Value::Tensor(view) = arg { view.shape.iter().product() } else { 0 };
        self.args.iter().chain(self.list).map(count).max().unwrap_or(0)
    }

    /// Whether the first tensor is large, of f32 or bf16, and has long contiguous rows along the argument at `dim_at`.
    pub(crate) fn is_along_long_rows(&self, dim_at: usize) -> bool {
        let (Ok(input), Some(Value::Int(dim) | Value::Ints([dim]))) = (self.tensor(0), self.args.get(dim_at)) else {
            return false;
        };
        matches!((input.shape, input.strides), ([.., (1000..)], [.., 1]))
            && (*dim == -1 || *dim == input.shape.len() as i64 - 1)
            && matches!(input.dtype, DType::F32 | DType::BF16)
            && self.largest() >= 1 << 15
    }

    /// A tensor that stands for a shape, strides and a dtype, and is never read.
    pub(crate) fn pattern(&self, dtype: DType, shape: &'a [usize], strides: &'a [isize]) -> View<'a> {
        View::new(self.device, std::ptr::without_provenance_mut(256), dtype, shape, strides)
    }
}

pub(crate) fn layout_of(view: &View<'_>) -> Result<Layout, Decline> {
    Layout::new("a tensor", view.dtype, view.shape, view.strides).map_err(|_| "a tensor is too large")
}

/// Whether its dimensions, even those of size 1, nest as a row-major tensor's do.
pub(crate) fn descends(view: &View<'_>) -> bool {
    let dims = view.shape.iter().zip(view.strides).filter(|dim| *dim.1 != 0);
    dims.is_sorted_by(|(_, outer), (size, inner)| outer > inner || (outer == inner && **size == 1))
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
    /// A position in [`Overload::ops`].
    pub op: usize,
    /// Its arguments.
    pub args: SmallVec<[Value<'a>; 8]>,
    /// What to write into in place of [`AtenCall::written`], which it must view.
    pub into: Option<View<'a>>,
    /// A bit for each result that PyTorch returns as an undefined tensor. The op makes that output empty.
    pub undefined: u8,
}

impl<'a> Adapted<'a> {
    /// A call of the overload's first op.
    #[inline]
    pub(crate) fn new(args: &[Value<'a>]) -> Self {
        Self { op: 0, args: SmallVec::from_slice(args), into: None, undefined: 0 }
    }
}

type Gate = fn(&AtenCall<'_>) -> bool;
type Adapter = dyn for<'a> Fn(&AtenCall<'a>, &'a mut Scratch) -> Result<Adapted<'a>, Decline> + Send + Sync;

/// One overload that we can serve.
#[derive(Clone)]
pub struct Overload {
    /// As in `add.Tensor` or `neg`.
    pub name: String,
    /// The `torch` function that reaches it, as PyTorch's OpInfo spells it. Users may name that instead.
    pub function: String,
    /// The ops that it may become. It returns their first outputs.
    pub ops: Vec<&'static str>,
    /// Declines whatever PyTorch would answer differently.
    pub adapt: Arc<Adapter>,
    /// Whether it is ATen's. The others are the kernels behind `torch.ops.gemcut`.
    pub is_aten: bool,
    /// For the CPU and for a GPU, the calls that were measured to be no slower than PyTorch's, if any were. Only
    /// those are served by default.
    pub is_fast: [Option<Gate>; 2],
    /// Whether only a backend's override is that fast, and the portable kernel is not.
    pub needs_override: bool,
}

/// Overloads that differ only in where they write.
pub(crate) struct Forms(Vec<Overload>);

impl Forms {
    /// `names` are apart by spaces. The function is the first of them, less any underscore at its end.
    pub(crate) fn new(
        names: &str,
        ops: &[&'static str],
        adapt: impl for<'a> Fn(&AtenCall<'a>, &'a mut Scratch) -> Result<Adapted<'a>, Decline> + Send + Sync + 'static,
    ) -> Self {
        let base = names.split([' ', '.']).next().unwrap_or_default();
        let function = if base.ends_with("__") { base } else { base.trim_end_matches('_') };
        let first = Overload {
            name: String::new(),
            function: function.to_owned(),
            ops: ops.to_vec(),
            adapt: Arc::new(adapt),
            is_aten: true,
            is_fast: [None, Some(|_| true)],
            needs_override: false,
        };
        Self(names.split_whitespace().map(|name| Overload { name: name.to_owned(), ..first.clone() }).collect())
    }

    /// The kernel of `torch.ops.gemcut.<op>`, whose arguments are the op's.
    pub(crate) fn own(op: &'static str) -> Self {
        Self::new(op, &[op], unchanged).each(|overload| overload.is_aten = false)
    }

    fn each(mut self, change: impl Fn(&mut Overload)) -> Self {
        self.0.iter_mut().for_each(change);
        self
    }

    pub(crate) fn function(self, name: &str) -> Self {
        self.each(|overload| overload.function = name.to_owned())
    }

    /// Narrows the calls that are served by default on a GPU.
    pub(crate) fn fast_when(self, is_fast: Gate) -> Self {
        self.each(|overload| overload.is_fast[1] = Some(is_fast))
    }

    /// Serves a call by default only if a backend's override takes it.
    pub(crate) fn needs_override(self) -> Self {
        self.each(|overload| overload.needs_override = true)
    }

    /// Serves these calls by default on the CPU, where otherwise none is.
    pub(crate) fn fast_on_cpu_when(self, is_fast: Gate) -> Self {
        self.each(|overload| overload.is_fast[0] = Some(is_fast))
    }
}

/// Every overload.
pub fn overloads() -> &'static [Overload] {
    static ALL: LazyLock<Vec<Overload>> = LazyLock::new(|| crate::adapters::all().flat_map(|forms| forms.0).collect());
    &ALL
}

/// For an overload whose arguments are the op's.
pub(crate) fn unchanged<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    Ok(Adapted::new(call.args))
}
