//! Most copy ops are a window: a box of the output shows a source, and the rest is background.

use gemcut_runtime::{Dims, Layout, ScalarArg, TensorArg};
use smallvec::SmallVec;

/// What the output holds outside the window.
#[derive(Clone, Copy, Debug)]
pub enum Background<'a> {
    /// Zeros.
    Zero,
    /// A number.
    Number(ScalarArg),
    /// A tensor, which has the output's shape and dtype.
    Tensor(TensorArg<'a>),
}

/// One dimension of the output. The window has every `step`th of the `span` indices from `start`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Axis {
    pub size: usize,
    pub start: usize,
    pub span: usize,
    pub step: usize,
    /// The weight of its index in [`Window::diagonal`]: -1, 0 or 1.
    pub slope: isize,
    pub out_stride: isize,
    pub background_stride: isize,
    /// For each step.
    pub source_stride: isize,
}

impl Axis {
    /// One that the window covers.
    pub(crate) fn full(size: usize, source_stride: isize) -> Self {
        Self { size, start: 0, span: size, step: 1, slope: 0, out_stride: 0, background_stride: 0, source_stride }
    }

    /// One of which the window has `count` indices.
    pub(super) fn part(size: usize, [start, count, step]: [usize; 3], source_stride: isize) -> Self {
        let (span, step) = if count <= 1 { (count, 1) } else { ((count - 1) * step + 1, step) };
        Self { start, span, step, ..Self::full(size, source_stride) }
    }

    fn merged(self, outer: Self) -> Option<Self> {
        let follows = |inner: isize, outer: isize| inner.wrapping_mul(self.size as isize) == outer;
        let is_plain = [self, outer].iter().all(|axis| axis.step == 1 && axis.slope == 0) && self.span == self.size;
        let is_line = follows(self.out_stride, outer.out_stride)
            && follows(self.background_stride, outer.background_stride)
            && (outer.span <= 1 || follows(self.source_stride, outer.source_stride));
        let [size, start, span] = [outer.size, outer.start, outer.span].map(|count| count * self.size);
        (is_plain && is_line).then_some(Self { size, start, span, ..self })
    }
}

/// Where each element of an output comes from.
#[derive(Clone, Debug)]
pub struct Window<'a> {
    /// From [`Window::new`], as few as the strides allow, in the order of the output's memory, innermost first.
    pub axes: SmallVec<[Axis; 4]>,
    /// What it shows.
    pub source: TensorArg<'a>,
    /// The source's offset at the window's first corner.
    pub origin: isize,
    /// The window leaves out the elements at which this, plus each index times its axis's slope, is negative.
    pub diagonal: isize,
    /// What lies outside it.
    pub background: Background<'a>,
}

impl<'a> Window<'a> {
    /// All of `source`, on zeros, with an axis for each of its dimensions.
    pub(super) fn onto(source: TensorArg<'a>) -> Self {
        let axes = source.shape().iter().zip(source.strides()).map(|(&size, &stride)| Axis::full(size, stride));
        Self { axes: axes.collect(), source, origin: 0, diagonal: 0, background: Background::Zero }
    }

    pub(super) fn shape(&self) -> Dims {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    pub(crate) fn in_memory_order(self, out: &Layout) -> Self {
        let mut axes = SmallVec::<[Axis; 4]>::new();
        for dim in out.order() {
            let mut axis = Axis { out_stride: out.strides()[dim], ..self.axes[dim] };
            if let Background::Tensor(tensor) = self.background {
                axis.background_stride = tensor.strides()[dim];
            }
            if (axis.size, axis.span) == (1, 1) {
                continue;
            }
            match axes.last_mut().and_then(|inner| Some((inner.merged(axis)?, inner))) {
                Some((merged, inner)) => *inner = merged,
                None => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(Axis::full(1, 0));
        }
        Self { axes, ..self }
    }
}
