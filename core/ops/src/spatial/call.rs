//! A checked call. The input is `[batch, channels, ...]` or `[channels, ...]`, with an axis for each further dimension.

use gemcut_runtime::{Args, DType, Dims, Error, Layout, Result, TensorArg, arguments};

use super::table::{Rule, entries};
use crate::common::strides::inherited;
use crate::common::{require_float, require_like};

/// Keeps a place's arithmetic within a 32-bit `Index`.
const MAX_SETTING: i64 = 1 << 28;

arguments! {
    pub(super) struct MaxPoolArgs<'a> {
        input: TensorArg<'a>,
        kernel_size: &'a [i64],
        stride: Option<&'a [i64]>,
        padding: &'a [i64] = &[0],
        dilation: &'a [i64] = &[1],
        ceil_mode: bool = false,
    }

    pub(super) struct AvgPoolArgs<'a> {
        input: TensorArg<'a>,
        kernel_size: &'a [i64],
        stride: Option<&'a [i64]>,
        padding: &'a [i64] = &[0],
        ceil_mode: bool = false,
        count_include_pad: bool = true,
        divisor_override: Option<i64>,
    }

    pub(super) struct AdaptiveArgs<'a> { input: TensorArg<'a>, output_size: &'a [i64] }

    pub(super) struct UpsampleArgs<'a> {
        input: TensorArg<'a>,
        output_size: &'a [i64],
        align_corners: bool = false,
        scale_depth: Option<f64>,
        scale_height: Option<f64>,
        scale_width: Option<f64>,
    }

    pub(super) struct PadArgs<'a> { input: TensorArg<'a>, padding: &'a [i64] }
}

/// What every backend knows of a call.
#[derive(Clone, Debug)]
pub struct Spatial<'a> {
    /// The rule for its windows.
    pub rule: Rule,
    /// A gradient takes only its layout.
    pub input: TensorArg<'a>,
    /// A gradient's `grad_output`.
    pub grad: Option<TensorArg<'a>>,
    /// What a gradient of the largest is given.
    pub indices: Option<TensorArg<'a>>,
    pub(super) axes: Vec<Axis>,
    pub(super) gives_indices: bool,
    pub(super) align_corners: bool,
    pub(super) counts_padding: bool,
    /// In place of a window's size.
    pub(super) divisor: Option<i64>,
}

/// One for each of `rank` dimensions, or one for all.
fn settings(name: &str, given: &[i64], rank: usize, least: i64) -> Result<Dims<i64>> {
    if ![1, rank].contains(&given.len()) || given.iter().any(|value| !(least..=MAX_SETTING).contains(value)) {
        return Err(Error::invalid(name, format!("must be 1 or {rank} numbers from {least} to 2^28, got {given:?}")));
    }
    Ok((0..rank).map(|dim| given[dim % given.len()]).collect())
}

/// One dimension of a plane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub input: i64,
    pub output: i64,
    pub kernel: i64,
    pub stride: i64,
    pub padding: i64,
    pub dilation: i64,
    /// The places for each position, where it resizes.
    pub scale: f64,
}

impl Axis {
    /// From a window's first tap to past its last.
    pub(super) fn reach(self) -> i64 {
        (self.kernel - 1) * self.dilation + 1
    }
}

/// The last `rank` dimensions, as the list `name` counts them.
fn axes_of(input: &Layout, name: &str, rank: usize) -> Result<Vec<Axis>> {
    if !(1..=3).contains(&rank) {
        return Err(Error::invalid(name, format!("must be for 1 to 3 dimensions, not {rank}")));
    }
    let (shape, leading) = (input.shape(), input.rank().wrapping_sub(rank));
    if !(1..=2).contains(&leading) || shape[leading - 1..].contains(&0) {
        let problem = format!(
            "must be [batch, channels] or [channels] and {rank} more sizes, with only the batch empty, got {shape:?}"
        );
        return Err(Error::invalid("input", problem));
    }
    let axis = |&size: &usize| Axis {
        input: size as i64,
        output: 0,
        kernel: 1,
        stride: 1,
        padding: 0,
        dilation: 1,
        scale: 1.0,
    };
    Ok(shape[leading..].iter().map(axis).collect())
}

fn pooled(args: MaxPoolArgs<'_>) -> Result<Vec<Axis>> {
    let MaxPoolArgs { input, kernel_size, stride, padding, dilation, ceil_mode } = args;
    let (mut axes, rank) = (axes_of(&input, "kernel_size", kernel_size.len())?, kernel_size.len());
    let kernels = settings("kernel_size", kernel_size, rank, 1)?;
    let strides = settings("stride", stride.filter(|stride| !stride.is_empty()).unwrap_or(kernel_size), rank, 1)?;
    let (paddings, dilations) = (settings("padding", padding, rank, 0)?, settings("dilation", dilation, rank, 1)?);
    for (dim, axis) in axes.iter_mut().enumerate() {
        *axis = Axis {
            kernel: kernels[dim],
            stride: strides[dim],
            padding: paddings[dim],
            dilation: dilations[dim],
            ..*axis
        };
        if axis.padding > axis.kernel / 2 {
            return Err(Error::invalid("padding", format!("must be at most half of {kernel_size:?}, got {padding:?}")));
        }
        let room = axis.input + 2 * axis.padding - axis.reach() + if ceil_mode { axis.stride - 1 } else { 0 };
        // No window starts in the padding at the end.
        axis.output = room.div_euclid(axis.stride).min((axis.input + axis.padding - 1) / axis.stride) + 1;
        if axis.output < 1 {
            return Err(Error::invalid(
                "input",
                format!("is too small for windows of {kernel_size:?}: {:?}", input.shape()),
            ));
        }
    }
    Ok(axes)
}

fn sized(input: &Layout, output_size: &[i64], least: i64) -> Result<Vec<Axis>> {
    let axes = axes_of(input, "output_size", output_size.len())?;
    if axes.iter().zip(output_size).any(|(axis, &size)| size < least || size.checked_mul(4 * axis.input).is_none()) {
        return Err(Error::invalid(
            "output_size",
            format!("must be at least {least}, and not vast, got {output_size:?}"),
        ));
    }
    Ok(axes.into_iter().zip(output_size).map(|(axis, &output)| Axis { output, ..axis }).collect())
}

fn resized(rule: Rule, args: UpsampleArgs<'_>) -> Result<Vec<Axis>> {
    let mut axes = sized(&args.input, args.output_size, 1)?;
    let given =
        [("scale_width", args.scale_width), ("scale_height", args.scale_height), ("scale_depth", args.scale_depth)];
    for (axis, (name, given)) in axes.iter_mut().rev().zip(given) {
        let (input, output) = (axis.input as f64, axis.output as f64);
        let scale = match given.filter(|&given| given > 0.0) {
            _ if rule == Rule::Linear && input == output => 1.0,
            _ if args.align_corners && !rule.moves() => {
                if output > 1.0 {
                    (input - 1.0) / (output - 1.0)
                } else {
                    0.0
                }
            }
            Some(given) if (output - 0.5) / given > input + 0.5 => {
                return Err(Error::invalid(name, format!("is {given}, which does not stretch {input} to {output}")));
            }
            Some(given) => 1.0 / given,
            None => input / output,
        };
        axis.scale =
            if rule.moves() { DType::F32 } else { args.input.dtype().accumulator() }.round(scale.into()).to_f64();
    }
    Ok(axes)
}

fn padded(rule: Rule, PadArgs { input, padding }: PadArgs<'_>) -> Result<Vec<Axis>> {
    let mut axes = axes_of(&input, "padding", if padding.len() % 2 == 0 { padding.len() / 2 } else { 0 })?;
    for (axis, ends) in axes.iter_mut().rev().zip(padding.chunks(2)) {
        let most = if rule == Rule::Reflect { MAX_SETTING.min(axis.input - 1) } else { MAX_SETTING };
        if ends.iter().any(|end| !(-MAX_SETTING..=most).contains(end)) || axis.input + ends[0] + ends[1] < 1 {
            return Err(Error::invalid(
                "padding",
                format!("must be at most {most}, and leave an element, got {padding:?}"),
            ));
        }
        (axis.padding, axis.output) = (ends[0], axis.input + ends[0] + ends[1]);
    }
    Ok(axes)
}

impl<'a> Spatial<'a> {
    /// Checks a call of the op named `op`.
    pub fn new(op: &str, args: &'a Args) -> Result<Self> {
        let entry =
            entries().find(|entry| entry.name == op).ok_or_else(|| Error::unsupported("it is not of this family"))?;
        let (rule, first, last) = (entry.rule, usize::from(entry.is_backward), args.count() - 1);
        let tensor = |name, position| TensorArg { name, position, layout: args.tensor(position) };
        let (input, own): (_, Args) = (tensor("input", first), args.iter().skip(first).cloned().collect());
        let mut call = Self {
            rule,
            input,
            grad: entry.is_backward.then(|| tensor("grad_output", 0)),
            indices: (entry.is_backward && rule.is_max()).then(|| tensor("indices", last)),
            axes: Vec::new(),
            gives_indices: !entry.is_backward && rule.is_max() && args.flag(last),
            align_corners: false,
            counts_padding: false,
            divisor: None,
        };
        if entry.is_backward || !rule.moves() {
            require_float("input", input.dtype())?;
        }
        call.axes = match rule {
            Rule::Max => pooled(own.read())?,
            Rule::Average => {
                let given @ AvgPoolArgs { input, kernel_size, stride, padding, ceil_mode, .. } = own.read();
                if given.divisor_override == Some(0) {
                    return Err(Error::invalid("divisor_override", "must not be 0"));
                }
                (call.counts_padding, call.divisor) = (given.count_include_pad, given.divisor_override);
                pooled(MaxPoolArgs { input, kernel_size, stride, padding, dilation: &[1], ceil_mode })?
            }
            Rule::AdaptiveMax | Rule::AdaptiveAverage => sized(&input, own.read::<AdaptiveArgs>().output_size, 0)?,
            Rule::Reflect | Rule::Replicate => padded(rule, own.read())?,
            _ => {
                call.align_corners = own.read::<UpsampleArgs>().align_corners;
                resized(rule, own.read())?
            }
        };
        if call.axes.iter().any(|axis| axis.reach() > MAX_SETTING) {
            return Err(Error::invalid("dilation", "must give a window of at most 2^28"));
        }
        call.grad.map_or(Ok(()), |grad| require_like("grad_output", &grad, input.dtype(), &call.shape()))?;
        call.indices.map_or(Ok(()), |indices| require_like("indices", &indices, DType::I64, &call.shape()))?;
        Ok(call)
    }

    /// The dimensions before the axes.
    pub(super) fn leading(&self) -> &[usize] {
        &self.input.shape()[..self.input.rank() - self.axes.len()]
    }

    /// Of the forward call's result.
    fn shape(&self) -> Dims {
        self.leading().iter().copied().chain(self.axes.iter().map(|axis| axis.output as usize)).collect()
    }

    /// The tensor whose values are read.
    pub fn source(&self) -> TensorArg<'a> {
        self.grad.unwrap_or(self.input)
    }

    /// The elements in a plane of the source, and in one of the output.
    pub fn planes(&self) -> [usize; 2] {
        let [input, output] =
            self.axes.iter().fold([1, 1], |[a, b], axis| [a * axis.input as usize, b * axis.output as usize]);
        if self.grad.is_some() { [output, input] } else { [input, output] }
    }

    /// They are channels-last if the input is.
    pub(super) fn outputs(&self) -> Result<Vec<Layout>> {
        let like = |dtype, shape: &[usize]| match self.leading().len() {
            2 => inherited("out", dtype, shape, [self.input.layout].into_iter()),
            _ => Layout::contiguous("out", dtype, shape),
        };
        let dtype = self.input.dtype();
        Ok(match (self.grad, self.rule.is_max()) {
            (Some(_), _) => vec![like(dtype, self.input.shape())?],
            (None, true) => vec![
                like(dtype, &self.shape())?,
                like(DType::I64, &if self.gives_indices { self.shape() } else { [0][..].into() })?,
            ],
            (None, false) => vec![like(dtype, &self.shape())?],
        })
    }
}
