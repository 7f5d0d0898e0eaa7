//! The skeleton of most copy ops: a box of the output shows a source, and the rest is background.

use gemcut_runtime::{Args, Dims, Layout, Planner, Result};
use smallvec::SmallVec;

/// What the output holds outside the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Background {
    /// Zeros.
    Zero,
    /// The run-time number at this position.
    Number(usize),
    /// The tensor at this position, which has the output's shape and dtype.
    Tensor(usize),
}

/// One dimension of the output. The window has every `step`th of the `reach` indices from `start`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Axis {
    pub size: usize,
    pub start: usize,
    pub reach: usize,
    pub step: usize,
    /// The weight of its index in [`Window::lean`]: -1, 0 or 1.
    pub slope: isize,
    pub out_stride: isize,
    pub background_stride: isize,
    /// For each step.
    pub source_stride: isize,
}

impl Axis {
    /// One that the window covers.
    pub(super) fn whole(size: usize, source_stride: isize) -> Self {
        Self { size, start: 0, reach: size, step: 1, slope: 0, out_stride: 0, background_stride: 0, source_stride }
    }

    /// One of which the window has `count` indices.
    pub(super) fn part(size: usize, [start, count, step]: [usize; 3], source_stride: isize) -> Self {
        let (reach, step) = if count <= 1 { (count, 1) } else { ((count - 1) * step + 1, step) };
        Self { start, reach, step, ..Self::whole(size, source_stride) }
    }

    fn joined(self, outer: Self) -> Option<Self> {
        let follows = |inner: isize, outer: isize| inner.wrapping_mul(self.size as isize) == outer;
        let is_plain = [self, outer].iter().all(|axis| axis.step == 1 && axis.slope == 0) && self.reach == self.size;
        let is_line = follows(self.out_stride, outer.out_stride)
            && follows(self.background_stride, outer.background_stride)
            && (outer.reach <= 1 || follows(self.source_stride, outer.source_stride));
        let [size, start, reach] = [outer.size, outer.start, outer.reach].map(|count| count * self.size);
        (is_plain && is_line).then_some(Self { size, start, reach, ..self })
    }
}

/// Where each element of an output comes from.
#[derive(Clone, Debug)]
pub struct Window {
    /// From [`Window::new`], as few as the strides allow, in the order of the output's memory, innermost first.
    pub axes: SmallVec<[Axis; 4]>,
    /// The source's position among the arguments.
    pub source: usize,
    /// The source's offset at the window's first corner.
    pub origin: isize,
    /// The window leaves out the elements at which this, plus each index times its axis's slope, is negative.
    pub lean: isize,
    /// What lies outside it.
    pub background: Background,
}

impl Window {
    /// For a call of one of [`window_ops`](super::window_ops).
    pub fn new(planner: &Planner<'_>) -> Result<Self> {
        let (window, _) = (super::table::entry(planner.op)?.describe)(planner.args)?;
        Ok(window.in_memory_order(planner.args, &planner.outputs[0]))
    }

    /// All of argument `source`, on zeros, with an axis for each of its dimensions.
    pub(super) fn onto(args: &Args, source: usize) -> Self {
        let layout = args.tensor(source);
        let axes = layout.shape().iter().zip(layout.strides()).map(|(&size, &stride)| Axis::whole(size, stride));
        Self { axes: axes.collect(), source, origin: 0, lean: 0, background: Background::Zero }
    }

    pub(super) fn shape(&self) -> Dims {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    fn in_memory_order(self, args: &Args, out: &Layout) -> Self {
        let mut axes = SmallVec::<[Axis; 4]>::new();
        for dim in out.order() {
            let mut axis = Axis { out_stride: out.strides()[dim], ..self.axes[dim] };
            if let Background::Tensor(position) = self.background {
                axis.background_stride = args.tensor(position).strides()[dim];
            }
            if (axis.size, axis.reach) == (1, 1) {
                continue;
            }
            match axes.last_mut().and_then(|inner| Some((inner.joined(axis)?, inner))) {
                Some((joined, inner)) => *inner = joined,
                None => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(Axis::whole(1, 0));
        }
        Self { axes, ..self }
    }
}
