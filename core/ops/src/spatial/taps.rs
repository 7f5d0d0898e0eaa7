//! The rules of `window.rs` as formulas, for the composition.

use gemcut_runtime::{DType, Dims, OpArg, Planner, Result, TensorRef};

use super::call::{Axis, Spatial};
use super::table::Rule;
use crate::common::compose::positions;
use crate::common::formula::map;

/// Each position's window along one axis. Its tensors broadcast with a result that has that axis's positions.
pub(super) struct Windows<'a> {
    call: &'a Spatial<'a>,
    axis: Axis,
    /// The first place, and the one past the last. A filter's may be outside the input, and are then clamped.
    pub first: TensorRef,
    pub end: TensorRef,
    /// Where a filter is centred.
    centre: TensorRef,
    /// What the weights are divided by.
    total: TensorRef,
}

/// For each position: a place in the input, whether its window has that, and its weight.
pub(super) struct Tap {
    pub place: TensorRef,
    pub counts: TensorRef,
    pub weight: TensorRef,
}

impl<'a> Windows<'a> {
    pub(super) fn new(planner: &mut Planner<'_>, call: &'a Spatial<'a>, number: usize) -> Result<Self> {
        let axis @ Axis { input, output, stride, padding, dilation, scale, .. } = call.axes[number];
        let mut shape = Dims::from_elem(1, call.axes.len() - number);
        shape[0] = output as usize;
        let (at, reach, support) = (positions(planner, &shape)?, axis.reach(), support(call.rule, scale));
        let float = call.input.dtype().accumulator();
        let [centre, total] =
            [if call.rule.moves() { DType::F32 } else { float }, float].map(|dtype| planner.scratch(dtype, &shape));
        let (centre, total, [centre_text, first_text, end_text]) = (centre?, total?, bounds(call));
        // SAFETY: each step reads what an earlier one wrote.
        unsafe {
            map!(planner, centre_text, at, scale => &centre)?;
            let first = map!(planner, first_text, at, centre, input, output, stride, padding, dilation, support)?;
            let end = map!(planner, end_text, at, centre, first, input, output, stride, padding, reach, support)?;
            let text = match call.rule {
                Rule::Average if call.divisor.is_some() => "divisor",
                Rule::Average if call.counts_padding => "minimum(reach, input + 2 * padding - at * stride)",
                Rule::Average | Rule::AdaptiveAverage => "end - first",
                _ => "1.0",
            };
            let divisor = call.divisor.filter(|_| number == 0).unwrap_or(1);
            map!(planner, text, at, first, end, input, stride, padding, reach, divisor => &total)?;
            let windows = Self { call, axis, first, end, centre, total };
            if let Rule::LinearAntialiased | Rule::CubicAntialiased = call.rule {
                let sum = map!(planner, "total * 0.0", total = windows.total)?;
                windows.for_each(planner, |planner, Tap { counts, weight, .. }| {
                    map!(planner, "select(counts, sum + weight, sum)", counts, sum, weight => &sum).map(drop)
                })?;
                map!(planner, "select(sum == 0.0, 1.0, sum)", sum => &windows.total)?;
            }
            Ok(windows)
        }
    }

    /// The most taps in a window.
    fn taps(&self) -> usize {
        let Axis { input, output, kernel, dilation, scale, .. } = self.axis;
        (match self.call.rule {
            Rule::Max | Rule::Average => kernel.min((input - 1) / dilation + 1),
            Rule::AdaptiveMax | Rule::AdaptiveAverage => input.min(input / output + 2),
            Rule::Linear => 2,
            Rule::Cubic => 4,
            rule @ (Rule::LinearAntialiased | Rule::CubicAntialiased) => {
                input.min((2.0 * support(rule, scale)) as i64 + 2)
            }
            _ => 1,
        }) as usize
    }

    pub(super) fn for_each<'p>(
        &self,
        planner: &mut Planner<'p>,
        body: impl FnOnce(&mut Planner<'p>, Tap) -> Result<()>,
    ) -> Result<()> {
        let (Self { first, end, centre, total, .. }, Axis { input, dilation, scale, .. }) = (self, self.axis);
        // SAFETY: `new` wrote the windows.
        planner.repeat(self.taps(), |planner, of| unsafe {
            let raw = map!(planner, "first + offset", first, offset = OpArg::Counter { of, start: 0, step: dilation })?;
            let place = map!(planner, "minimum(maximum(raw, 0), input - 1)", raw, input)?;
            let counts = map!(planner, "raw < end", raw, end)?;
            let stretch = scale.max(1.0);
            let weight = map!(planner, weight(self.call.rule), raw, first, centre, total, stretch)?;
            body(planner, Tap { place, counts, weight })
        })
    }
}

/// Half the width of an antialiasing filter.
fn support(rule: Rule, scale: f64) -> f64 {
    scale.max(1.0) * if rule == Rule::CubicAntialiased { 2.0 } else { 1.0 }
}

/// The formulas of `centre`, `first` and `end`.
fn bounds(call: &Spatial<'_>) -> [&'static str; 3] {
    const MIDDLE: &str = "scale * (at + 0.5)";
    let one = |centre, place| [centre, place, "first + 1"];
    let centre = match (call.align_corners, call.rule) {
        (true, _) => "scale * at",
        (_, Rule::Linear) => "maximum(fma(scale, at + 0.5, -0.5), 0.0)",
        _ => "fma(scale, at + 0.5, -0.5)",
    };
    match call.rule {
        Rule::Max | Rule::Average => [
            "at",
            "let start = at * stride - padding; select(start < 0, modulo(start, dilation), start)",
            "minimum(at * stride - padding + reach, input)",
        ],
        Rule::AdaptiveMax | Rule::AdaptiveAverage => {
            ["at", "at * input / output", "((at + 1) * input + output - 1) / output"]
        }
        Rule::Nearest => one("scale * at", "i64(centre)"),
        Rule::NearestExact => one(MIDDLE, "i64(centre)"),
        Rule::Linear => [centre, "minimum(i64(floor(centre)), input - 1)", "first + 2"],
        Rule::Cubic => [centre, "minimum(i64(floor(centre)), input - 1) - 1", "first + 4"],
        Rule::LinearAntialiased | Rule::CubicAntialiased => {
            [MIDDLE, "maximum(i64(centre - support + 0.5), 0)", "minimum(i64(centre + support + 0.5), input)"]
        }
        Rule::Reflect => one("at", "input - 1 - abs(input - 1 - abs(at - padding))"),
        Rule::Replicate => one("at", "at - padding"),
    }
}

fn weight(rule: Rule) -> &'static str {
    macro_rules! cubic {
        ($start:literal) => {
            concat!($start, "select(x < 1.0, ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0, a * (x - 1.0) * (x - 2.0) * (x - 2.0) * (x < 2.0)) / total")
        };
    }
    match rule {
        Rule::Linear => "1.0 - abs(raw - first - minimum(centre - first, 1.0))",
        Rule::Cubic => cubic!("let a = -0.75; let x = abs(raw - first - 1 - minimum(centre - (first + 1), 1.0));"),
        Rule::LinearAntialiased => "maximum(1.0 - abs(raw - centre + 0.5) / stretch, 0.0) / total",
        Rule::CubicAntialiased => cubic!("let a = -0.5; let x = abs(raw - centre + 0.5) / stretch;"),
        _ => "1.0 / total",
    }
}
