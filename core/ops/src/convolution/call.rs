//! A checked call of `convolution` or of `convolution_backward`.

use gemcut_runtime::{Args, Dims, Error, Layout, Result, TensorArg, arguments};

use crate::common::strides::{inherited, is_channels_last};
use crate::common::{require_float, require_like};

/// Keeps a place's arithmetic within a 32-bit `Index`.
const MAX_SETTING: i64 = 1 << 28;

arguments! {
    pub(super) struct ConvolutionArgs<'a> {
        input: TensorArg<'a>,
        weight: TensorArg<'a>,
        bias: Option<TensorArg<'a>>,
        stride: &'a [i64] = &[1],
        padding: &'a [i64] = &[0],
        dilation: &'a [i64] = &[1],
        transposed: bool = false,
        output_padding: &'a [i64] = &[0],
        groups: i64 = 1,
    }

    pub(super) struct ConvolutionBackwardArgs<'a> {
        grad_output: TensorArg<'a>,
        input: TensorArg<'a>,
        weight: TensorArg<'a>,
        stride: &'a [i64] = &[1],
        padding: &'a [i64] = &[0],
        dilation: &'a [i64] = &[1],
        transposed: bool = false,
        output_padding: &'a [i64] = &[0],
        groups: i64 = 1,
        output_mask: &'a [i64] = &[1, 1, 1],
    }
}

/// In one dimension, the position `o` of a convolution's result reads the place `o * stride - padding + tap * dilation`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

/// A transposed convolution is the input's gradient of a plain one with the same weight and axes.
#[derive(Clone, Debug)]
pub(super) struct Convolution<'a> {
    pub input: TensorArg<'a>,
    pub weight: TensorArg<'a>,
    pub bias: Option<TensorArg<'a>>,
    pub axes: Vec<Axis>,
    pub transposed: bool,
    pub groups: usize,
    /// Of the result.
    pub shape: Dims,
}

/// One for each of `rank` dimensions, or one for all.
fn settings(name: &str, given: &[i64], rank: usize, least: i64) -> Result<Dims> {
    if ![1, rank].contains(&given.len()) || given.iter().any(|value| !(least..=MAX_SETTING).contains(value)) {
        return Err(Error::invalid(name, format!("must be 1 or {rank} numbers from {least} to 2^28, got {given:?}")));
    }
    Ok((0..rank).map(|dim| given[dim % given.len()] as usize).collect())
}

impl<'a> Convolution<'a> {
    pub(super) fn new(args: &'a Args) -> Result<Self> {
        Self::checked(args.read())
    }

    fn checked(args: ConvolutionArgs<'a>) -> Result<Self> {
        let ConvolutionArgs { input, weight, bias, stride, padding, dilation, transposed, output_padding, groups } =
            args;
        let dtype = input.dtype();
        require_float("input", dtype)?;
        let (&[batch, channels, ref sizes @ ..], 3..=5) = (input.shape(), input.rank()) else {
            let problem = format!("must be [batch, channels] and 1 to 3 more dimensions, got {:?}", input.shape());
            return Err(Error::invalid("input", problem));
        };
        if weight.dtype() != dtype || weight.rank() != input.rank() || weight.numel() == 0 {
            let (rank, given) = (input.rank(), format!("{}{:?}", weight.dtype(), weight.shape()));
            return Err(Error::invalid("weight", format!("must be {dtype}, {rank}-d and not empty, got {given}")));
        }
        let [first, second] = [0, 1].map(|dim| weight.shape()[dim]);
        let Some(groups) = usize::try_from(groups).ok().filter(|&groups| groups > 0 && first.is_multiple_of(groups))
        else {
            return Err(Error::invalid(
                "groups",
                format!("must divide the weight's first size, {first}, got {groups}"),
            ));
        };
        let (taken, given) = if transposed { (first, second * groups) } else { (second * groups, first) };
        if channels != taken {
            return Err(Error::invalid("input", format!("must have {taken} channels for this weight, got {channels}")));
        }
        bias.map_or(Ok(()), |bias| require_like("bias", &bias, dtype, &[given]))?;

        let rank = sizes.len();
        let (strides, paddings) = (settings("stride", stride, rank, 1)?, settings("padding", padding, rank, 0)?);
        let (dilations, extras) =
            (settings("dilation", dilation, rank, 1)?, settings("output_padding", output_padding, rank, 0)?);
        let (mut axes, mut shape) = (Vec::new(), Dims::from_slice(&[batch, given]));
        for (dim, &size) in sizes.iter().enumerate() {
            let axis @ Axis { stride, padding, dilation } =
                Axis { stride: strides[dim], padding: paddings[dim], dilation: dilations[dim] };
            if transposed && extras[dim] >= stride.max(dilation) {
                return Err(Error::invalid("output_padding", "must be less than the stride or the dilation"));
            }
            let reach = (weight.shape()[2 + dim] - 1).saturating_mul(dilation);
            let last = match size.checked_sub(1) {
                Some(last) if transposed => last
                    .saturating_mul(stride)
                    .saturating_add(reach)
                    .saturating_add(extras[dim])
                    .checked_sub(2 * padding),
                Some(last) => (last + 2 * padding).checked_sub(reach).map(|room| room / stride),
                None => None,
            };
            let too_small =
                || Error::invalid("input", format!("is too small for this weight and padding: {:?}", input.shape()));
            shape.push(last.ok_or_else(too_small)?.saturating_add(1));
            axes.push(axis);
        }
        let results = shape.iter().fold(1, |count: usize, &size| count.saturating_mul(size.max(1)));
        if results.max(input.numel()).saturating_mul(weight.numel() / first.min(given)) >= 1 << 60 {
            return Err(Error::invalid("weight", format!("must give under 2^60 terms for a result of {shape:?}")));
        }
        Ok(Self { input, weight, bias, axes, transposed, groups, shape })
    }

    /// A result or a gradient. As in PyTorch, it is channels-last if the input or the weight is.
    pub(super) fn layout(&self, name: &str, shape: &[usize]) -> Result<Layout> {
        let like = if is_channels_last(self.weight.shape(), self.weight.strides()) { self.weight } else { self.input };
        inherited(name, like.dtype(), shape, [&*like].into_iter())
    }
}

/// The forward call, its result's gradient, and which of the input's, the weight's and the bias's are wanted.
pub(super) struct Gradient<'a> {
    pub call: Convolution<'a>,
    pub grad_output: TensorArg<'a>,
    pub wanted: [bool; 3],
}

impl<'a> Gradient<'a> {
    pub(super) fn new(args: &'a Args) -> Result<Self> {
        let ConvolutionBackwardArgs {
            grad_output,
            input,
            weight,
            stride,
            padding,
            dilation,
            transposed,
            output_padding,
            groups,
            output_mask,
        } = args.read();
        let call = Convolution::checked(ConvolutionArgs {
            input,
            weight,
            bias: None,
            stride,
            padding,
            dilation,
            transposed,
            output_padding,
            groups,
        })?;
        require_like("grad_output", &grad_output, input.dtype(), &call.shape)?;
        let &[input @ (0 | 1), weight @ (0 | 1), bias @ (0 | 1)] = output_mask else {
            return Err(Error::invalid("output_mask", format!("must be three of 0 or 1, got {output_mask:?}")));
        };
        Ok(Self { call, grad_output, wanted: [input, weight, bias].map(|wanted| wanted == 1) })
    }
}
