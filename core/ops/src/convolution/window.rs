//! Every call of the family as one or more sliding windows, which the kernels and the composition both take.

use gemcut_runtime::{Dims, Kernel, Planner, Result, TensorRef, Value};

use super::call::{Axis, Convolution, Gradient};
use crate::common::compose::{copy, op, reshaped, transposed};

/// Where the spatial dimensions start, in each tensor of a [`Window`].
pub(super) const SPATIAL: usize = 3;

/// In one dimension, a position reads the place `position * step + tap * dilation + offset`, which is zero if it is
/// outside the source.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slide {
    pub step: isize,
    pub dilation: isize,
    pub offset: isize,
}

/// `result = bias + sum(weight * source)` over the channels and the taps. For the weight's gradient, the result is read
/// and the weight is written.
#[derive(Clone)]
pub(super) struct Window {
    /// `[batch, groups, channels, places...]`
    pub source: TensorRef,
    /// `[batch, groups, filters, positions...]`
    pub result: TensorRef,
    /// `[groups, filters, channels, taps...]`
    pub weight: TensorRef,
    /// Broadcasts to the result.
    pub bias: Option<TensorRef>,
    pub slides: Vec<Slide>,
    /// The elements from the start of their memory to the first of the result and of the weight.
    pub starts: [isize; 2],
}

/// A way to compute windows. Each is unsafe as [`Planner::op`] is, and is given no empty tensor.
pub(super) trait Method {
    /// Comes once, before a window is split into phases.
    fn prepare(&self, _planner: &mut Planner<'_>, window: Window) -> Result<Window> {
        Ok(window)
    }
    unsafe fn result(&self, planner: &mut Planner<'_>, window: &Window) -> Result<()>;
    unsafe fn weight_gradient(&self, planner: &mut Planner<'_>, window: Window) -> Result<()>;
}

/// Splits `dim` into `groups` and what each has.
fn grouped(tensor: &TensorRef, dim: usize, groups: usize) -> Result<TensorRef> {
    let (mut shape, mut strides) = (Dims::from(tensor.layout().shape()), Dims::from(tensor.layout().strides()));
    shape[dim] /= groups;
    strides.insert(dim, strides[dim] * shape[dim] as isize);
    shape.insert(dim, groups);
    tensor.as_strided(&shape, &strides, 0)
}

impl Window {
    /// Of the convolution that is not transposed.
    fn new(call: &Convolution<'_>, [source, result, weight]: [&TensorRef; 3], bias: Option<TensorRef>) -> Result<Self> {
        let slide = |axis: &Axis| Slide {
            step: axis.stride as isize,
            dilation: axis.dilation as isize,
            offset: -(axis.padding as isize),
        };
        let for_each_filter = |bias: TensorRef| {
            let mut shape = Dims::from_elem(1, result.layout().rank());
            shape[1] = bias.layout().numel();
            grouped(
                &bias.as_strided(&shape, &Dims::from_elem(bias.layout().strides()[0], shape.len()), 0)?,
                1,
                call.groups,
            )
        };
        Ok(Self {
            source: grouped(source, 1, call.groups)?,
            result: grouped(result, 1, call.groups)?,
            weight: grouped(weight, 0, call.groups)?,
            bias: bias.map(for_each_filter).transpose()?,
            slides: call.axes.iter().map(slide).collect(),
            starts: [0; 2],
        })
    }

    /// The batch, the groups, and each group's channels and filters.
    pub(super) fn counts(&self) -> [usize; 4] {
        let source = self.source.layout().shape();
        [source[0], source[1], source[2], self.result.layout().shape()[2]]
    }

    pub(super) fn positions(&self) -> &[usize] {
        &self.result.layout().shape()[SPATIAL..]
    }

    pub(super) fn taps(&self) -> &[usize] {
        &self.weight.layout().shape()[SPATIAL..]
    }

    /// For a filter of one tap that reads each place: the source, the result and the weight as the matrices of a plain
    /// product, if the channels are innermost.
    pub(super) fn matrices(&self) -> Option<[TensorRef; 3]> {
        let [_, groups, channels, filters] = self.counts();
        let is_plain = self.slides.iter().all(|slide| (slide.step, slide.offset) == (1, 0))
            && self.taps().iter().all(|&taps| taps == 1)
            && self.source.layout().shape()[SPATIAL..] == *self.positions();
        let rows = |tensor: &TensorRef, columns: usize| {
            let layout = tensor.layout();
            let is_packed = layout.is_packed_in([2].into_iter().chain((SPATIAL..layout.rank()).rev()).chain([1, 0]));
            reshaped(tensor, &[layout.numel() / columns, columns]).ok().filter(|_| is_packed && is_plain && groups == 1)
        };
        let weight = self.weight.as_strided(&[filters, channels], &self.weight.layout().strides()[1..SPATIAL], 0);
        Some([rows(&self.source, channels)?, rows(&self.result, filters)?, weight.ok()?])
    }

    /// With no bias, its fields are the source's, and are never read.
    pub(super) fn declare_bias(&self, kernel: &mut Kernel<'_>) {
        let bias = self.bias.as_ref().unwrap_or(&self.source);
        kernel.constant("HAS_BIAS", self.bias.is_some().into()).reads("bias", bias.layout().dtype(), bias.memory());
        kernel.stride("bias_stride", bias.layout().strides()[2]);
    }

    /// For a transposed convolution: every `stride`-th position from `phase` on. They use the same few taps, and read
    /// neighbouring places.
    fn phase(&self, dim: usize, Axis { stride, padding, dilation }: Axis, phase: usize) -> Result<Self> {
        let reach = |tap: usize| (phase + padding) as isize - (tap * dilation) as isize;
        let mut taps = (0..self.taps()[dim]).filter(|&tap| reach(tap) % stride as isize == 0);
        let first = taps.next().unwrap_or(self.taps()[dim]);
        let apart = taps.next().map_or(self.taps()[dim], |second| second - first);
        let mut window = self.clone();
        let views = [(&mut window.result, phase, stride), (&mut window.weight, first, apart)];
        for ((tensor, first, apart), start) in views.into_iter().zip(&mut window.starts) {
            let (mut shape, mut strides) = (Dims::from(tensor.layout().shape()), Dims::from(tensor.layout().strides()));
            let skipped = first as isize * strides[SPATIAL + dim];
            shape[SPATIAL + dim] = (shape[SPATIAL + dim] - first).div_ceil(apart);
            strides[SPATIAL + dim] *= if shape[SPATIAL + dim] > 1 { apart as isize } else { 0 };
            *tensor = tensor.as_strided(&shape, &strides, skipped)?;
            *start += skipped;
        }
        let dilation = if window.taps()[dim] > 1 { -((apart * dilation / stride) as isize) } else { -1 };
        window.slides[dim] = Slide { step: 1, dilation, offset: reach(first) / stride as isize };
        Ok(window)
    }

    /// Writes the result of each phase of the dimensions that `axes` stand for, which are the last.
    unsafe fn write_phases(&self, planner: &mut Planner<'_>, method: &impl Method, axes: &[Axis]) -> Result<()> {
        let dim = self.slides.len() - axes.len();
        // SAFETY: passed on from the caller. The phases cover the result.
        unsafe {
            match (axes, &self.bias) {
                (_, Some(bias)) if self.weight.layout().numel() == 0 => copy(planner, bias, &self.result),
                _ if self.weight.layout().numel() == 0 => {
                    op!(planner, "fill", &self.result, 0.0 => &self.result).map(drop)
                }
                ([], _) => method.result(planner, self),
                ([axis, rest @ ..], _) => (0..axis.stride.min(self.positions()[dim]))
                    .try_for_each(|phase| self.phase(dim, *axis, phase)?.write_phases(planner, method, rest)),
            }
        }
    }
}

/// Convolves `tensors[0]` into `tensors[1]` by the weight `tensors[2]`.
unsafe fn convolve(
    planner: &mut Planner<'_>,
    method: &impl Method,
    (call, is_transposed): (&Convolution<'_>, bool),
    tensors: [&TensorRef; 3],
    bias: Option<TensorRef>,
) -> Result<()> {
    let mut window = Window::new(call, tensors, bias)?;
    if is_transposed {
        window.weight = transposed(&window.weight, [1, 2])?;
        window.slides.iter_mut().for_each(|slide| slide.step = 1);
    }
    let window = method.prepare(planner, window)?;
    // SAFETY: passed on from the caller.
    unsafe { window.write_phases(planner, method, if is_transposed { &call.axes } else { &[] }) }
}

pub(super) fn forward(planner: &mut Planner<'_>, method: &impl Method) -> Result<()> {
    let call = Convolution::new(planner.args)?;
    let [input, weight] = [call.input, call.weight].map(|tensor| planner.input(tensor.position));
    let (out, bias) = (planner.output(0), call.bias.map(|bias| planner.input(bias.position)));
    // SAFETY: it reads only arguments, and writes the whole output.
    unsafe { convolve(planner, method, (&call, call.transposed), [&input, &out, &weight], bias) }
}

pub(super) fn backward(planner: &mut Planner<'_>, method: &impl Method) -> Result<()> {
    let Gradient { call, grad_output, wanted } = Gradient::new(planner.args)?;
    let [grad, input, weight] = [grad_output, call.input, call.weight].map(|tensor| planner.input(tensor.position));
    let [for_input, for_weight, for_bias] = [0, 1, 2].map(|position| planner.output(position));
    let is_empty = grad_output.numel() == 0;
    // SAFETY: each step reads only arguments, and writes a whole output.
    unsafe {
        if wanted[0] && !is_empty {
            convolve(planner, method, (&call, !call.transposed), [&grad, &for_input, &weight], None)?;
        }
        if wanted[1] && is_empty {
            op!(planner, "fill", &for_weight, 0.0 => &for_weight)?;
        } else if wanted[1] {
            let [source, result] = if call.transposed { [&grad, &input] } else { [&input, &grad] };
            method.weight_gradient(planner, Window::new(&call, [source, result, &for_weight], None)?)?;
        }
        if wanted[2] {
            op!(planner, "sum", &grad, Value::Ints(&[0, 2, 3, 4][..grad_output.rank() - 1]) => &for_bias)?;
        }
    }
    Ok(())
}
