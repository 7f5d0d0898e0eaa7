//! Calls of `layer_norm`, `rms_norm` and `add_rms_norm`.

use gemcut_runtime::{DType, Layout, Result, TensorArg, arguments};

use super::checks::{Normalized, same_or_accumulator};
use crate::rowwise::pass::{Formula, Pass, Slot, Slots};

arguments! {
    pub(crate) struct LayerNormArgs<'a> {
        input: TensorArg<'a>,
        normalized_shape: &'a [i64],
        weight: Option<TensorArg<'a>>,
        bias: Option<TensorArg<'a>>,
        eps: f64 = 1e-5,
        stats_dtype: Option<DType>,
    }

    pub(crate) struct RmsNormArgs<'a> {
        input: TensorArg<'a>,
        normalized_shape: &'a [i64],
        weight: Option<TensorArg<'a>>,
        eps: Option<f64>,
    }

    pub(crate) struct AddRmsNormArgs<'a> {
        input: TensorArg<'a>,
        residual: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        eps: Option<f64>,
    }
}

pub(crate) struct Norm<'a> {
    pub kind: NormKind<'a>,
    pub rows: Normalized<'a>,
    pub weight: Option<TensorArg<'a>>,
    pub eps: f64,
}

#[derive(Clone, Copy)]
pub(crate) enum NormKind<'a> {
    Layer { bias: Option<TensorArg<'a>>, stats_dtype: DType },
    Rms,
    AddRms { residual: TensorArg<'a> },
}

impl<'a> Norm<'a> {
    pub(crate) fn layer(args: LayerNormArgs<'a>) -> Result<Self> {
        let LayerNormArgs { input, normalized_shape, weight, bias, eps, stats_dtype } = args;
        let rows = Normalized::over(input, normalized_shape)?;
        rows.check_parameter(weight)?;
        rows.check_parameter(bias)?;
        let stats_dtype = stats_dtype.unwrap_or(input.dtype().accumulator());
        same_or_accumulator("stats_dtype", stats_dtype, input.dtype())?;
        Ok(Self { kind: NormKind::Layer { bias, stats_dtype }, rows, weight, eps })
    }

    pub(crate) fn rms(args: RmsNormArgs<'a>) -> Result<Self> {
        let RmsNormArgs { input, normalized_shape, weight, eps } = args;
        let rows = Normalized::over(input, normalized_shape)?;
        rows.check_parameter(weight)?;
        Ok(Self { kind: NormKind::Rms, rows, weight, eps: eps.unwrap_or(rows.default_eps()) })
    }

    pub(crate) fn add_rms(args: AddRmsNormArgs<'a>) -> Result<Self> {
        let AddRmsNormArgs { input, residual, weight, eps } = args;
        let rows = Normalized::over_last(input)?;
        rows.check_parameter(weight)?;
        rows.check_like_input(residual)?;
        Ok(Self { kind: NormKind::AddRms { residual }, rows, weight, eps: eps.unwrap_or(rows.default_eps()) })
    }

    pub(super) fn outputs(&self) -> Result<Vec<Layout>> {
        let out = self.rows.like_input("out")?;
        let stats = |name, dtype| Layout::contiguous(name, dtype, &self.rows.stats_shape());
        Ok(match self.kind {
            NormKind::Layer { stats_dtype, .. } => vec![out, stats("mean", stats_dtype)?, stats("rstd", stats_dtype)?],
            NormKind::Rms => vec![out, stats("rstd", self.rows.input.dtype().accumulator())?],
            NormKind::AddRms { .. } => vec![out, self.rows.like_input("sum")?],
        })
    }

    pub(super) fn pass(&self, outputs: &[Layout]) -> Option<Pass> {
        let slots = Slots::new(self.rows.input, outputs).reads(Slot::Weight, self.weight).writes(Slot::Out, 0);
        let (formula, slots) = match self.kind {
            NormKind::Layer { bias, .. } => {
                (Formula::LayerNorm, slots.reads(Slot::Addend, bias).writes(Slot::First, 1).writes(Slot::Second, 2))
            }
            NormKind::Rms => (Formula::RmsNorm, slots.writes(Slot::Second, 1)),
            NormKind::AddRms { residual } => {
                (Formula::RmsNorm, slots.reads(Slot::Other, residual).writes(Slot::Sum, 1))
            }
        };
        slots.pass(formula, self.rows.dims(), self.eps)
    }
}
