//! Describes one launch. Each parameter is added to the C++ struct and to its bytes at once, so the two cannot differ.

use std::borrow::Cow;
use std::fmt::Write;

use smallvec::SmallVec;

use crate::call::args::Args;
use crate::call::tensor_ref::{Loop, Memory};
use crate::call::value::Philox;
use crate::device::driver::{DeviceInfo, Span};
use crate::device::faults::Fault;
use crate::types::dtype::with_element;
use crate::types::dtype::{DType, Element, Scalar};
use crate::types::layout::Layout;
use crate::types::walk::Walk;

/// Half of what 32 bits hold, so that a kernel may step a tile or a grid past the end without overflow.
const MAX_I32_INDEX: usize = 1 << 30;

/// What is written into the parameters at each run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PatchSource {
    Input(usize),
    Output(usize),
    Workspace(usize),
    Scalar(usize, DType),
    Generator(usize),
    /// The address of a [`Fault`], or null.
    Fault,
    /// How many iterations of the loop have finished, as a `u64`.
    Iteration(Loop),
}

impl PatchSource {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Scalar(_, dtype) => dtype.size(),
            Self::Generator(_) => size_of::<Philox>(),
            _ => size_of::<usize>(),
        }
    }
}

/// A place in the parameters that is filled at each run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch {
    pub at: u32,
    pub source: PatchSource,
}

/// A finished [`Kernel`]. Its source is `header` and then `sources`; its first 8 bytes number the launch's first block.
#[derive(Clone, Debug)]
pub(crate) struct LaunchRecipe {
    pub entry: Cow<'static, str>,
    pub header: String,
    pub sources: SmallVec<[&'static str; 4]>,
    pub params: Vec<u8>,
    pub patches: Vec<Patch>,
    pub spans: Vec<Span>,
    pub blocks: usize,
    pub threads: usize,
    pub shared_memory: Option<usize>,
    pub dynamic_shared_memory: usize,
}

/// A kernel's compile-time constants and its `struct Params`.
///
/// The kernel also gets `THREADS`, and the type `Index`, which has 32 bits if every tensor of the call allows it.
pub struct Kernel<'a> {
    args: &'a Args,
    outputs: &'a [Layout],
    needs_i64: bool,
    device: &'a DeviceInfo,
    fields: String,
    recipe: LaunchRecipe,
}

impl<'a> Kernel<'a> {
    pub(crate) fn new(
        entry: &'static str,
        sources: &[&'static str],
        args: &'a Args,
        outputs: &'a [Layout],
        device: &'a DeviceInfo,
    ) -> Self {
        let reach = |layout: &Layout| layout.numel().max(layout.extent().len() / layout.dtype().size());
        let needs_i64 = args.tensors().chain(outputs).any(|layout| reach(layout) > MAX_I32_INDEX);
        let (header, params, patches, spans) =
            (String::with_capacity(1024), Vec::with_capacity(256), Vec::new(), Vec::new());
        let recipe = LaunchRecipe {
            entry: entry.into(),
            header,
            sources: sources.into(),
            params,
            patches,
            spans,
            blocks: 0,
            threads: 0,
            shared_memory: None,
            dynamic_shared_memory: 0,
        };
        let mut kernel = Self { args, outputs, needs_i64, device, fields: String::with_capacity(512), recipe };
        kernel.compute_alias("Index", kernel.index_type());
        kernel.field("u64", "first_block", 8, &[0; 8]);
        kernel
    }

    fn index_type(&self) -> DType {
        if self.needs_i64 { DType::I64 } else { DType::I32 }
    }

    fn stored_type(&self, dtype: DType) -> &'static str {
        if dtype == DType::I64 && self.device.splits_i64() { "gc_stored<i64>" } else { cpp_type(dtype) }
    }

    /// `typedef dtype name;`, for a tensor's elements. On a device with no 64-bit dtype, an i64 is a `gc_stored<i64>`.
    pub fn alias(&mut self, name: &str, dtype: DType) -> &mut Self {
        self.recipe.header.extend(["typedef ", self.stored_type(dtype), " ", name, ";\n"]);
        self
    }

    /// `typedef dtype name;`, for values that are computed on, so that an i64 is a plain integer on every device.
    pub fn compute_alias(&mut self, name: &str, dtype: DType) -> &mut Self {
        self.recipe.header.extend(["typedef ", cpp_type(dtype), " ", name, ";\n"]);
        self
    }

    /// `constexpr int name = value;`. Each value is a compile, so it must never be a size.
    pub fn constant(&mut self, name: &str, value: usize) -> &mut Self {
        let _ = writeln!(self.recipe.header, "constexpr int {name} = {value};");
        self
    }

    /// `#define name text`. Each text is a compile.
    #[doc(hidden)]
    pub fn define(&mut self, name: &str, text: &str) -> &mut Self {
        self.recipe.header.extend(["#define ", name, " ", text, "\n"]);
        self
    }

    /// States the most bytes that its `__shared__` variables take, so that a device with fewer declines the call.
    pub fn shared_memory(&mut self, bytes: usize) -> &mut Self {
        self.recipe.shared_memory = Some(bytes);
        self
    }

    /// Gives its `GC_SHARED` variable this many bytes: at the launch if the device can, and else as a `__shared__` one.
    pub fn dynamic_shared_memory(&mut self, bytes: usize) -> &mut Self {
        self.constant("DYNAMIC_SHARED_BYTES", bytes);
        if self.device.dynamic_shared_memory == 0 {
            return self.shared_memory(bytes);
        }
        self.recipe.dynamic_shared_memory = bytes;
        self.define("GC_HAS_DYNAMIC_SHARED", "1")
    }

    fn field(&mut self, cpp_type: &str, name: &str, alignment: usize, bytes: &[u8]) -> u32 {
        self.fields.extend(["  ", cpp_type, " ", name, ";\n"]);
        let at = self.recipe.params.len().next_multiple_of(alignment);
        self.recipe.params.resize(at, 0);
        self.recipe.params.extend_from_slice(bytes);
        at as u32
    }

    fn patched(&mut self, cpp_type: &str, name: &str, source: PatchSource) -> u32 {
        let at = self.field(cpp_type, name, source.size().min(8), &[0; size_of::<Philox>()][..source.size()]);
        self.recipe.patches.push(Patch { at, source });
        at
    }

    fn pointer(&mut self, name: &str, dtype: DType, memory: Memory, writable: bool) -> &mut Self {
        let (source, extent) = match memory {
            Memory::Input(position) => (PatchSource::Input(position), self.args.tensor(position).extent()),
            Memory::Output(position) => (PatchSource::Output(position), self.outputs[position].extent()),
            Memory::Workspace { offset, bytes } => (PatchSource::Workspace(offset), 0..bytes as isize),
        };
        let at =
            self.patched(&[if writable { "" } else { "const " }, self.stored_type(dtype), "*"].concat(), name, source);
        self.recipe.spans.push(Span {
            at,
            writable: writable.into(),
            start: extent.start as i64,
            end: extent.end as i64,
        });
        self
    }

    /// The field `const dtype* name`.
    pub fn reads(&mut self, name: &str, dtype: DType, memory: Memory) -> &mut Self {
        self.pointer(name, dtype, memory, false)
    }

    /// The field `dtype* name`.
    pub fn writes(&mut self, name: &str, dtype: DType, memory: Memory) -> &mut Self {
        self.pointer(name, dtype, memory, true)
    }

    /// The field `dtype name`, with a value that is fixed in the plan.
    pub fn number(&mut self, name: &str, dtype: DType, value: Scalar) -> &mut Self {
        self.field(cpp_type(dtype), name, dtype.size(), &scalar_bytes(dtype, value)[..dtype.size()]);
        self
    }

    /// The field `dtype name`, which takes the number at `position` when the plan runs.
    pub fn scalar(&mut self, name: &str, dtype: DType, position: usize) -> &mut Self {
        self.patched(cpp_type(dtype), name, PatchSource::Scalar(position, dtype));
        self
    }

    /// The field `Generator name`, which takes the generator argument at `position`.
    pub fn generator(&mut self, name: &str, position: usize) -> &mut Self {
        let at = self.patched("Generator", name, PatchSource::Generator(position));
        // Its last two words may be the addresses of a seed and an offset.
        self.recipe.spans.extend([16, 24].map(|word| Span { at: at + word, writable: 0, start: 0, end: 8 }));
        self
    }

    /// The field `Fault* name`, for `gc_check_index`.
    pub fn fault(&mut self, name: &str) -> &mut Self {
        let at = self.patched("Fault*", name, PatchSource::Fault);
        self.recipe.spans.push(Span { at, writable: 1, start: 0, end: size_of::<Fault>() as i64 });
        self
    }

    /// The field `u64 name`, which counts the iterations of `of` from 0.
    pub fn iteration(&mut self, name: &str, of: Loop) -> &mut Self {
        self.patched("u64", name, PatchSource::Iteration(of));
        self
    }

    /// The field `Index name`, for a size or a position.
    pub fn size(&mut self, name: &str, value: usize) -> &mut Self {
        self.stride(name, value as isize)
    }

    /// The field `Index name`, for a stride.
    pub fn stride(&mut self, name: &str, value: isize) -> &mut Self {
        self.number(name, self.index_type(), Scalar::Int(value as i64))
    }

    /// The field `Divisor<Index> name`, which divides without a division instruction.
    pub fn divisor(&mut self, name: &str, value: usize) -> &mut Self {
        self.field("Divisor<Index>", name, self.index_type().size(), &[]);
        self.push_divisor(value);
        self
    }

    /// The field `Walk<Index, rank, N> name`.
    pub fn walk<const N: usize>(&mut self, name: &str, walk: &Walk<N>) -> &mut Self {
        self.field(&format!("Walk<Index, {}, {N}>", walk.dims().len()), name, self.index_type().size(), &[]);
        walk.dims().iter().for_each(|dim| self.push_divisor(dim.0));
        walk.dims().iter().flat_map(|dim| dim.1).for_each(|stride| self.push_index(stride as i64));
        self
    }

    /// The field `name[count]`, an array of structs. `declare` adds the same fields for each position.
    #[doc(hidden)]
    pub fn array(&mut self, name: &str, count: usize, mut declare: impl FnMut(&mut Self, usize)) -> &mut Self {
        self.fields.push_str("  struct alignas(8) {\n");
        self.recipe.params.resize(self.recipe.params.len().next_multiple_of(8), 0);
        let mut described = 0;
        for position in 0..count {
            declare(self, position);
            self.recipe.params.resize(self.recipe.params.len().next_multiple_of(8), 0);
            described = if position == 0 { self.fields.len() } else { described };
            self.fields.truncate(described);
        }
        let _ = writeln!(self.fields, "  }} {name}[{count}];");
        self
    }

    fn push_index(&mut self, value: i64) {
        let dtype = self.index_type();
        self.recipe.params.extend_from_slice(&scalar_bytes(dtype, Scalar::Int(value))[..dtype.size()]);
    }

    /// Granlund and Montgomery's round-up multiplier: `n / d == (mulhi(n, magic) + n) >> shift` for n below 2^31.
    fn push_divisor(&mut self, value: usize) {
        let divisor = value.max(1) as u128;
        let shift = divisor.next_power_of_two().trailing_zeros();
        let magic = ((((1 << shift) - divisor) << 32) / divisor + 1) as u32;
        self.push_index(divisor as i64);
        self.recipe.params.extend([magic, shift].iter().flat_map(|word| word.to_ne_bytes()));
    }

    pub(crate) fn finish(mut self, blocks: usize, threads: usize) -> LaunchRecipe {
        self.constant("THREADS", threads);
        let size = self.recipe.params.len().next_multiple_of(8);
        self.recipe.params.resize(size, 0);
        let _ = write!(
            self.recipe.header,
            "struct Params {{\n{}}};\nstatic_assert(sizeof(Params) == {size}, \"\");\n",
            self.fields
        );
        LaunchRecipe { blocks, threads, ..self.recipe }
    }
}

fn cpp_type(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "bool8" } else { dtype.name() }
}

/// `value` as a `dtype`, at the start of the array.
pub(crate) fn scalar_bytes(dtype: DType, value: Scalar) -> [u8; 8] {
    let mut bytes = [0; 8];
    // SAFETY: no element is larger than the array.
    with_element!(dtype, T => unsafe { bytes.as_mut_ptr().cast::<T>().write_unaligned(T::from_scalar(value)) });
    bytes
}
