//! `dropout`. Element i, counted row-major, is kept if word `i % 4` of counter `offset + i / 4` is low enough.

use gemcut_runtime::{ArgKind, Args, Case, DType, Error, Expected, Inputs, Kernel, Layout, Memory, Operator};
use gemcut_runtime::{KernelSpec, Planner, Reference, Result, Scalar, Schema, Walk};

use super::philox::philox;
use crate::common::require_float;
use crate::common::strides::preserved;

pub(super) struct Dropout;

/// What becomes of an element.
#[derive(Clone, Copy, Debug)]
pub struct Odds {
    /// It is kept if its word is below this.
    pub limit: u64,
    /// What it is then multiplied by. Otherwise it is multiplied by zero, so that a NaN stays one.
    pub scale: f64,
}

impl Odds {
    /// For a probability `p` of being dropped.
    pub fn new(p: f64) -> Self {
        Self { limit: ((1.0 - p) * 2f64.powi(32)).round() as u64, scale: if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 } }
    }
}

/// Names the outputs, and declares the kernel.
pub fn completed(schema: Schema) -> Schema {
    schema
        .outputs(&["out", "mask"])
        .kernel(KernelSpec::new("dropout", "random", &["N"]).pow2_param("BLOCK", 1, 1024).pow2_param("ITEMS", 1, 4))
        .heuristics("core/ops/src/random/dropout.yaml", include_str!("dropout.yaml"))
}

/// Checks `input` and `p`, and lays out the result and the mask.
pub fn outputs(args: &Args) -> Result<Vec<Layout>> {
    let (input, p) = (args.tensor(0), args.float(1));
    require_float("input", input.dtype())?;
    if !(0.0..=1.0).contains(&p) {
        return Err(Error::invalid("p", format!("must be from 0 to 1, got {p:?}")));
    }
    Ok(vec![preserved(input, input.dtype())?, preserved(input, DType::Bool)?])
}

/// The element of output `output`. One product, correctly rounded, is the same everywhere.
pub fn expected(inputs: &Inputs, output: usize, index: &[usize], is_kept: bool, scale: f64) -> Expected {
    let input = &inputs.tensors[0];
    let factor = input.layout().dtype().accumulator().round(if is_kept { scale } else { 0.0 }.into()).to_f64();
    Expected::exactly(if output == 0 {
        (input.at(index).to_f64() * factor).into()
    } else {
        Scalar::Int(is_kept.into())
    })
}

/// Launches a kernel over `dropout.cuh`, once `finish` has added its generator and what its entry point needs. `vector_width` is 1 or a
/// multiple of 4, and more than 1 only if all three tensors are one aligned line.
pub fn launch(
    planner: &mut Planner<'_>,
    [entry, source]: [&'static str; 2],
    vector_width: usize,
    odds: Odds,
    finish: impl FnOnce(&mut Kernel<'_>),
) -> Result<()> {
    let (dtype, count) = (planner.outputs[0].dtype(), planner.outputs[0].numel());
    let [block, items] = planner.choose("dropout", &[("N", count)], ["BLOCK", "ITEMS"])?;
    let mut kernel = planner.kernel(entry, &[include_str!("kernels/dropout.cuh"), source]);
    kernel.alias("T", dtype).alias("Acc", dtype.accumulator()).constant("VEC", vector_width).constant("ITEMS", items);
    kernel.reads("input", dtype, Memory::Input(0)).writes("out", dtype, Memory::Output(0));
    kernel.writes("mask", DType::U8, Memory::Output(1)).number("limit", DType::I64, Scalar::Int(odds.limit as i64));
    kernel.number("scale", dtype.accumulator(), odds.scale.into()).size("count", count);
    finish(&mut kernel);
    // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, count.div_ceil(block * items * vector_width), block) }
}

impl Operator for Dropout {
    fn schema(&self) -> Schema {
        let summary =
            "Input with each element zeroed with probability p, or else divided by 1 - p; and which were kept";
        let schema = Schema::new("dropout", "random", summary).arg("input", ArgKind::Tensor).arg("p", ArgKind::Float);
        completed(schema.arg("generator", ArgKind::Generator))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        outputs(args)
    }

    fn counters(&self, _: &Args, outputs: &[Layout]) -> u64 {
        outputs[0].numel().div_ceil(4) as u64
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let (input, out, mask) = (planner.args.tensor(0), &planner.outputs[0], &planner.outputs[1]);
        let is_vectorized = [input, out, mask].iter().all(|tensor| tensor.is_contiguous() && tensor.alignment() == 16);
        let vector_width = if is_vectorized { (16 / out.dtype().size()).max(4) } else { 1 };
        let numbering = Layout::contiguous("input", DType::U8, out.shape())?;
        let dims = |dim: usize| (out.shape()[dim], [input, out, mask, &numbering].map(|tensor| tensor.strides()[dim]));
        let walk = Walk::new(out.order().into_iter().map(dims)).padded(if is_vectorized { 1 } else { 4 });
        let odds = Odds::new(planner.args.float(1));
        launch(planner, ["dropout", include_str!("kernels/dropout.cu")], vector_width, odds, |kernel| {
            kernel.generator("generator", 2).walk("walk", &walk);
        })
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let ((seed, offset), odds) = (inputs.generator, Odds::new(inputs.args.float(1)));
        Box::new(move |output, index| {
            let element = index.iter().zip(inputs.args.tensor(0).shape()).fold(0, |flat, (i, size)| flat * size + i);
            let word = philox(seed, offset.wrapping_add(element as u64 / 4).into())[element % 4];
            expected(inputs, output, index, u64::from(word) < odds.limit, odds.scale)
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::dropout()
    }
}
