//! Distances and their gradients from formulas and reductions, a block of pairs at a time.

use gemcut_runtime::{Dims, Planner, Result, TensorRef};

use super::call::{CdistArgs, CdistBackwardArgs, last_two};
use super::norm::{Norm, Power};
use crate::common::compose::{Rows, converted, copy, for_blocks, op};
use crate::common::formula::map;
use crate::common::slices::{Slice, for_slices};
use crate::common::statistics::Over;

pub(super) const FORWARD_PARTS: &[&str] = &["amax", "amin", "copy_", "evaluate", "sum"];
pub(super) const BACKWARD_PARTS: &[&str] = &["cdist", "copy_", "evaluate", "fill", "sum"];

/// About how many differences a block holds.
const BLOCK: usize = 1 << 20;

/// A block of `[batch..., rows, columns, features]`.
#[derive(Clone, Copy)]
struct Block {
    rank: usize,
    batches: Slice,
    sides: [Rows; 2],
}

impl Block {
    /// Its part of `tensor`, whose last two dimensions are all of those three but the one at `absent`.
    fn of(self, tensor: &TensorRef, absent: usize) -> Result<TensorRef> {
        let (layout, first) = (tensor.layout(), self.rank - 3);
        let mut shape = Dims::from_iter(
            std::iter::repeat_n(1, self.rank - 1 - layout.rank()).chain(layout.shape().iter().copied()),
        );
        let mut strides = layout.broadcast_strides(layout.rank(), self.rank - 1);
        shape.insert(first + absent, 1);
        strides.insert(first + absent, 0);
        let whole = self.batches.of(&tensor.as_strided(&shape, &strides, 0)?)?;
        (0..2).filter(|&side| side != absent).try_fold(whole, |part, side| self.sides[side].along(first + side, &part))
    }
}

fn for_each_block<'a>(
    planner: &mut Planner<'a>,
    distances: &[usize],
    features: usize,
    mut body: impl FnMut(&mut Planner<'a>, Block) -> Result<()>,
) -> Result<()> {
    let ([m, n], batch) = (last_two(distances), distances[..distances.len() - 2].iter().product::<usize>());
    let pairs = BLOCK / batch.saturating_mul(features).max(1);
    let columns = pairs.clamp(1, n.max(1));
    // Even one pair of each batch may be too many.
    let least = [&distances[..distances.len() - 2], &[1, 1, features]].concat();
    for_slices(planner, &least, 0..distances.len() - 2, |planner, batches| {
        for_blocks(planner, [0, m, (pairs / columns).max(1)], |planner, rows| {
            for_blocks(planner, [0, n, columns], |planner, columns| {
                body(planner, Block { rank: least.len(), batches, sides: [rows, columns] })
            })
        })
    })
}

pub(super) fn forward(planner: &mut Planner<'_>) -> Result<()> {
    let (CdistArgs { x1, x2, p }, out) = (planner.args.read(), planner.output(0));
    let (Norm { p, power }, features) = (Norm::new(p)?, last_two(x1.shape())[1]);
    let [x1, x2] = [x1, x2].map(|points| planner.input(points.position));
    // SAFETY: each step reads arguments or what an earlier one wrote, and the blocks cover the output.
    for_each_block(planner, out.layout().shape(), features, |planner, block| unsafe {
        let (over, out) = (Over::dims([block.rank - 1]), block.of(&out, 2)?);
        let text = match power {
            Power::Count => "select(is_nan(x - y), x - y, x - y != 0.0)",
            // The root would magnify what scaling loses, and such powers cannot overflow.
            Power::Fraction => "pow(abs(x - y), p)",
            _ => "abs(x - y)",
        };
        let terms = map!(planner, text, x = block.of(&x1, 1)?, y = block.of(&x2, 0)?, p)?;
        if let Power::Count | Power::One | Power::Fraction = power {
            let total = over.sum(planner, &terms)?;
            let text = if power == Power::Fraction { "pow(total, root)" } else { "total" };
            return map!(planner, text, total, root = 1.0 / p => &out).map(drop);
        }
        if power == Power::Two {
            // By a power of two, so that equal distances stay equal.
            let scale = over.scale(planner, &terms, 0.0)?;
            map!(planner, "(terms / scale) * (terms / scale)", terms, scale => &terms)?;
            let total = over.sum(planner, &terms)?;
            return map!(planner, "sqrt(total) * scale", total, scale => &out).map(drop);
        }
        let largest = over.reduce(planner, "amax", &terms)?;
        if power == Power::Largest {
            return copy(planner, &largest, &out);
        }
        map!(planner, "pow(terms / largest, p)", terms, largest, p => &terms)?;
        let total = over.sum(planner, &terms)?;
        let text = "select(largest > 0.0 && largest < INF, largest * pow(total, root), largest)";
        map!(planner, text, largest, total, root = 1.0 / p => &out).map(drop)
    })
}

/// One pair's share of the first side's gradient.
fn term(power: Power) -> &'static str {
    match power {
        Power::One => "let d = x - y; grad * select(d == 0.0 || is_nan(d), d, copysign(1.0, d))",
        Power::Largest => {
            "let d = x - y; grad * select(d == 0.0 || is_nan(d), d, copysign(1.0, d)) * (abs(d) == distance)"
        }
        Power::Two => "select(distance == 0.0, 0.0, grad * ((x - y) / distance))",
        // By logarithms where the ratio is too small to hold.
        _ => {
            "let d = x - y; let ratio = minimum(abs(d) / distance, limit);
            let slope = select(ratio < tiny, exp2(less * (log2(abs(d)) - log2(distance))), pow(ratio, less));
            let is_flat = d == 0.0 && distance > 0.0 || abs(d) < INF && distance == INF;
            select(distance == 0.0, 0.0, grad * select(is_flat, 0.0, copysign(slope, d)))"
        }
    }
}

pub(super) fn backward(planner: &mut Planner<'_>) -> Result<()> {
    let CdistBackwardArgs { grad, x1, x2, p, cdist, .. } = planner.args.read();
    let (norm, dtype, features) = (Norm::new(p)?, x1.dtype().accumulator(), last_two(x1.shape())[1]);
    let [grad, x1, x2, mut distances] = [grad, x1, x2, cdist].map(|arg| planner.input(arg.position));
    let wanted = (0..2).filter(|&side| planner.outputs[side].numel() > 0).collect::<Vec<_>>();
    // SAFETY: the sums start as zeros, each step reads arguments or what an earlier one wrote, and the copies write the outputs.
    unsafe {
        let mut sums = Vec::new();
        for &side in &wanted {
            let sum = planner.scratch(dtype, planner.outputs[side].shape())?;
            sums.push((side, op!(planner, "fill", &sum, 0 => &sum)?));
        }
        if distances.layout().dtype() != dtype && !matches!(norm.power, Power::Count | Power::One) {
            let (x1, x2) = (converted(planner, x1.clone(), dtype)?, converted(planner, x2.clone(), dtype)?);
            distances = op!(planner, "cdist", &x1, &x2, p)?;
        }
        let shape = if norm.power == Power::Count { &[0, 0] } else { grad.layout().shape() };
        for_each_block(planner, shape, features, |planner, block| {
            let (x, y, grad, distance) =
                (block.of(&x1, 1)?, block.of(&x2, 0)?, block.of(&grad, 2)?, block.of(&distances, 2)?);
            let (less, limit, tiny) = (norm.p - 1.0, norm.ratio_limit(), dtype.smallest_subnormal() / dtype.epsilon());
            let terms = map!(planner, term(norm.power), x, y, grad, distance, less, limit, tiny)?;
            sums.iter().try_for_each(|(side, sum)| {
                let sum = block.of(sum, 1 - side)?;
                let is_summed = |&dim: &usize| sum.layout().shape()[dim] != terms.layout().shape()[dim];
                let total = Over::dims((0..block.rank).filter(is_summed)).sum(planner, &terms)?;
                map!(planner, ["sum + total", "sum - total"][*side], sum, total => &sum).map(drop)
            })
        })?;
        sums.iter().try_for_each(|(side, sum)| copy(planner, sum, &planner.output(*side)))
    }
}
