//! `randn`. Element i, counted row-major, is value `i % 4` of counter `offset + i / 4`.

use gemcut_runtime::{ArgKind, Args, Case, DType, Dims, Error, Expected, Inputs, KernelSpec, Layout, Memory};
use gemcut_runtime::{Operator, Planner, Reference, Result, Schema, Value, Walk};

use super::philox::{box_muller, philox};
use crate::require_float;

pub(crate) struct Randn;

/// Checks the `size` and `dtype` of a random tensor.
pub(super) fn layout_of(size: &[i64], dtype: DType) -> Result<Layout> {
    require_float("dtype", dtype)?;
    let shape = size.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
    let shape = shape.map_err(|_| Error::invalid("size", format!("must not be negative, got {size:?}")))?;
    Layout::contiguous("size", dtype, &shape)
}

pub(super) fn flat_index(index: &[usize], size: &[i64]) -> usize {
    index.iter().zip(size).fold(0, |flat, (&i, &size)| flat * size as usize + i)
}

impl Operator for Randn {
    fn schema(&self) -> Schema {
        Schema::new("randn", "random", "Standard normal values, the same on every device for one seed and offset")
            .arg("size", ArgKind::Ints)
            .arg("generator", ArgKind::Generator)
            .optional("dtype", ArgKind::DType, Value::DType(DType::F32))
            .kernel(KernelSpec::new("randn", "random", &["N"]).pow2_param("BLOCK", 1, 1024).pow2_param("ITEMS", 1, 16))
            .heuristics("core/ops/src/random/randn.yaml", include_str!("randn.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![layout_of(args.ints(0), args.dtype(2))?])
    }

    fn counters(&self, _: &Args, outputs: &[Layout]) -> u64 {
        outputs[0].numel().div_ceil(4) as u64
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let out = &planner.outputs[0];
        let [block, items] = planner.choose("randn", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
        let packed = out.is_contiguous() && out.alignment() >= (4 * out.dtype().size()).min(16);
        let mut kernel = planner.kernel("randn", &[include_str!("randn.cu")]);
        kernel.alias("T", out.dtype()).alias("Acc", out.dtype().accumulator());
        kernel.constant("ITEMS", items).constant("PACKED", packed.into());
        kernel.writes("out", out.dtype(), Memory::Output(0)).generator("generator", 1);
        kernel.size("count", out.numel()).walk("place", &Walk::row_major(out));
        // SAFETY: the threads cover `count` elements and stop there, and packs are used only where they are aligned.
        unsafe { planner.launch(kernel, out.numel().div_ceil(4 * block * items), block) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let (seed, offset) = inputs.generator;
        // Half of the 1e-5 by which two backends may differ.
        let tolerance = if inputs.args.dtype(2) == DType::F64 { 1e-11 } else { 5e-6 };
        Box::new(move |_, index| {
            let element = flat_index(index, inputs.args.ints(0));
            let words = philox(seed, offset.wrapping_add(element as u64 / 4).into());
            let pair = element % 4 / 2 * 2;
            Expected::within(box_muller(words[pair], words[pair + 1])[element % 2], tolerance)
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::randn()
    }
}
