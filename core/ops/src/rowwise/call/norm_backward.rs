//! Calls of the norms' gradients: one pass along the rows for the input's, and one down the batch for the parameters'.

use gemcut_runtime::{Dims, Error, Layout, Planner, Result, TensorArg, arguments};

use super::checks::Normalized;
use crate::rowwise::pass::{Formula, Pass, Slot, Slots};

arguments! {
    pub(crate) struct LayerNormBackwardArgs<'a> {
        grad_out: TensorArg<'a>,
        input: TensorArg<'a>,
        normalized_shape: &'a [i64],
        mean: TensorArg<'a>,
        rstd: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        bias: Option<TensorArg<'a>>,
        output_mask: Option<&'a [i64]>,
    }

    pub(crate) struct RmsNormBackwardArgs<'a> {
        grad_out: TensorArg<'a>,
        input: TensorArg<'a>,
        normalized_shape: &'a [i64],
        rstd: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        output_mask: Option<&'a [i64]>,
    }

    pub(crate) struct AddRmsNormBackwardArgs<'a> {
        grad_out: TensorArg<'a>,
        sum: TensorArg<'a>,
        grad_sum: Option<TensorArg<'a>>,
        weight: Option<TensorArg<'a>>,
        eps: Option<f64>,
        output_mask: Option<&'a [i64]>,
    }
}

pub(crate) struct NormBackward<'a> {
    pub rows: Normalized<'a>,
    pub grad: TensorArg<'a>,
    pub weight: Option<TensorArg<'a>>,
    /// Only `layer_norm` has a mean, and may have a bias.
    pub mean: Option<TensorArg<'a>>,
    bias: Option<TensorArg<'a>>,
    /// If it was not saved, it is recomputed with `eps`.
    pub rstd: Option<TensorArg<'a>>,
    pub eps: f64,
    /// It is added to the input's gradient.
    pub grad_sum: Option<TensorArg<'a>>,
    mask: Option<&'a [i64]>,
}

impl<'a> NormBackward<'a> {
    fn new(
        rows: Normalized<'a>,
        grad: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        mask: Option<&'a [i64]>,
    ) -> Result<Self> {
        rows.check_parameter(weight)?;
        rows.check_like_input(grad)?;
        Ok(Self { rows, grad, weight, mean: None, bias: None, rstd: None, eps: 0.0, grad_sum: None, mask })
    }

    pub(crate) fn layer(args: LayerNormBackwardArgs<'a>) -> Result<Self> {
        let LayerNormBackwardArgs { grad_out, input, normalized_shape, mean, rstd, weight, bias, output_mask } = args;
        let call = Self::new(Normalized::over(input, normalized_shape)?, grad_out, weight, output_mask)?;
        call.rows.check_parameter(bias)?;
        call.rows.check_stats(mean)?;
        call.rows.check_stats(rstd)?;
        Ok(Self { mean: Some(mean), bias, rstd: Some(rstd), ..call })
    }

    pub(crate) fn rms(args: RmsNormBackwardArgs<'a>) -> Result<Self> {
        let RmsNormBackwardArgs { grad_out, input, normalized_shape, rstd, weight, output_mask } = args;
        let call = Self::new(Normalized::over(input, normalized_shape)?, grad_out, weight, output_mask)?;
        call.rows.check_stats(rstd)?;
        Ok(Self { rstd: Some(rstd), ..call })
    }

    pub(crate) fn add_rms(args: AddRmsNormBackwardArgs<'a>) -> Result<Self> {
        let AddRmsNormBackwardArgs { grad_out, sum, grad_sum, weight, eps, output_mask } = args;
        let call = Self::new(Normalized::over_last(sum)?, grad_out, weight, output_mask)?;
        if let Some(grad_sum) = grad_sum {
            call.rows.check_like_input(grad_sum)?;
        }
        Ok(Self { grad_sum, eps: eps.unwrap_or(call.rows.default_eps()), ..call })
    }

    /// A gradient is empty unless the mask wants it. By default it wants those of all the tensors that are given.
    pub(super) fn outputs(&self) -> Result<Vec<Layout>> {
        let tensors = [Some(self.rows.input), self.weight, self.bias];
        let tensors = &tensors[..if self.mean.is_some() { 3 } else { 2 }];
        let given: Dims<i64> = tensors.iter().map(|tensor| tensor.is_some().into()).collect();
        let mask = self.mask.unwrap_or(&given);
        if mask.len() != given.len() || mask.iter().zip(&given).any(|(wanted, &given)| !(0..=given).contains(wanted)) {
            let problem = format!("must be {} of 0 or 1, with 0 for what is not given, got {mask:?}", given.len());
            return Err(Error::invalid("output_mask", problem));
        }
        let gradient = |(tensor, &wanted): (&Option<TensorArg<'_>>, &i64)| match tensor {
            Some(tensor) if wanted == 1 => Layout::contiguous("grad_out", tensor.dtype(), tensor.shape()),
            _ => Layout::contiguous("grad_out", self.grad.dtype(), &[0]),
        };
        tensors.iter().zip(mask).map(gradient).collect()
    }

    pub(super) fn passes(&self, planner: &mut Planner<'_>) -> Result<Vec<Pass>> {
        let outputs = planner.outputs;
        let slots = || Slots::new(self.rows.input, outputs).reads(Slot::Other, self.grad);
        let mut input = slots().reads(Slot::Mean, self.mean).reads(Slot::Rstd, self.rstd);
        input = input.reads(Slot::Weight, self.weight).reads(Slot::Addend, self.grad_sum).writes(Slot::Out, 0);
        let mut affine = slots().reads(Slot::Addend, self.mean).reads(Slot::Weight, self.rstd);
        affine = affine.writes(Slot::First, 1).writes(Slot::Second, 2);

        if self.rstd.is_none() && outputs[1].numel() > 0 && self.rows.input.numel() > 0 {
            // The first pass recomputes rstd, and leaves it in the workspace for the second.
            let rstd = planner.scratch(self.grad.dtype().accumulator(), &self.rows.stats_shape())?;
            input = input.with(Slot::Second, rstd.memory(), rstd.layout());
            affine = affine.with(Slot::Weight, rstd.memory(), rstd.layout());
        }
        let input = input.pass(Formula::NormBackward, self.rows.dims(), self.eps);
        let affine = affine.pass(Formula::AffineBackward, 0..self.rows.axis, 0.0);
        Ok(input.into_iter().chain(affine).collect())
    }
}
