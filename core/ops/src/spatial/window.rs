//! The rules on the host, for the references and the CPU. `windows.cuh` has the same for kernels.

use gemcut_runtime::{DType, Dims};

use super::call::{Axis, Spatial};
use super::table::Rule;

/// Keys' cubic, whose slope at 1 is `a`.
fn cubic(x: f64, a: f64) -> f64 {
    match x.abs() {
        x if x < 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        x if x < 2.0 => a * (x - 1.0) * (x - 2.0) * (x - 2.0),
        _ => 0.0,
    }
}

/// The places that one position reads along an axis, each with its weight, and what their sum is divided by.
type Window = (Vec<(i64, f64)>, f64);

impl Spatial<'_> {
    fn window(&self, axis: Axis, position: i64) -> Window {
        let Axis { input, output, scale, .. } = axis;
        // A centre is rounded as a device rounds it, since that decides which places are read.
        let dtype = if self.rule.moves() { DType::F32 } else { self.input.dtype().accumulator() };
        let round = |value: f64| dtype.round(value.into()).to_f64();
        let middle = round(round(position as f64) + 0.5);
        let plain = |places: &mut dyn Iterator<Item = i64>| places.map(|place| (place, 1.0)).collect::<Vec<_>>();
        let one = |place: i64| (vec![(place.clamp(0, input - 1), 1.0)], 1.0);
        match self.rule {
            Rule::Max | Rule::Average => {
                let (start, end) =
                    (position * axis.stride - axis.padding, position * axis.stride - axis.padding + axis.reach());
                let first = if start < 0 { start.rem_euclid(axis.dilation) } else { start };
                let taps = plain(&mut (first..end.min(input)).step_by(axis.dilation as usize));
                let size = if self.counts_padding { end.min(input + axis.padding) - start } else { taps.len() as i64 };
                (taps, size as f64)
            }
            Rule::AdaptiveMax | Rule::AdaptiveAverage => {
                let (first, end) = (position * input / output, ((position + 1) * input + output - 1) / output);
                (plain(&mut (first..end)), (end - first) as f64)
            }
            Rule::Nearest => one(round(round(position as f64) * scale) as i64),
            Rule::NearestExact => one(round(middle * scale) as i64),
            Rule::Linear | Rule::Cubic => {
                let centre = round(if self.align_corners {
                    scale * round(position as f64)
                } else {
                    scale.mul_add(middle, -0.5)
                });
                let centre = if self.rule == Rule::Linear { centre.max(0.0) } else { centre };
                let whole = (centre.floor() as i64).min(input - 1);
                let fraction = (centre - whole as f64).min(1.0);
                let weight = |tap: i64| {
                    if self.rule == Rule::Linear {
                        1.0 - (tap as f64 - fraction).abs()
                    } else {
                        cubic(tap as f64 - fraction, -0.75)
                    }
                };
                let taps = if self.rule == Rule::Linear { 0..2 } else { -1..3 };
                (taps.map(|tap| ((whole + tap).clamp(0, input - 1), weight(tap))).collect(), 1.0)
            }
            Rule::LinearAntialiased | Rule::CubicAntialiased => {
                let (is_linear, centre, stretch) =
                    (self.rule == Rule::LinearAntialiased, round(scale * middle), scale.max(1.0));
                let support = if is_linear { stretch } else { 2.0 * stretch };
                let [first, end] = [-support, support].map(|side| ((centre + side + 0.5) as i64).clamp(0, input));
                let filter = |x: f64| if is_linear { (1.0 - x.abs()).max(0.0) } else { cubic(x, -0.5) };
                let taps: Vec<_> =
                    (first..end).map(|place| (place, filter((place as f64 - centre + 0.5) / stretch))).collect();
                let total = taps.iter().map(|tap| tap.1).sum();
                (taps, if total == 0.0 { 1.0 } else { total })
            }
            Rule::Reflect => one(input - 1 - (input - 1 - (position - axis.padding).abs()).abs()),
            Rule::Replicate => one(position - axis.padding),
        }
    }

    /// Calls `visit(position, place, weight, divisor)` for each tap of each window in a plane, in row-major order.
    fn for_each_tap(&self, mut visit: impl FnMut(usize, usize, f64, f64)) {
        let axes: Dims<_> =
            std::iter::repeat_n(None, 3 - self.axes.len()).chain(self.axes.iter().copied().map(Some)).collect();
        let [height, width] = [1, 2].map(|dim| axes[dim].map_or(1, |axis| axis.input));
        let windows = |dim: usize| {
            let axis = axes[dim];
            let window = |at| axis.map_or((vec![(0, 1.0)], 1.0), |axis| self.window(axis, at));
            (0..axis.map_or(1, |axis| axis.output)).map(window).collect::<Vec<_>>()
        };
        let (windows, mut position) = ([0, 1, 2].map(windows), 0);
        for deep in &windows[0] {
            for down in &windows[1] {
                for across in &windows[2] {
                    let divisor = self.divisor.map_or(deep.1 * down.1 * across.1, |divisor| divisor as f64);
                    for (z, y) in deep.0.iter().flat_map(|z| down.0.iter().map(move |y| (z, y))) {
                        for x in &across.0 {
                            visit(position, ((z.0 * height + y.0) * width + x.0) as usize, z.1 * y.1 * x.1, divisor);
                        }
                    }
                    position += 1;
                }
            }
        }
    }

    /// For a rule that moves or takes the largest: the place that each position of a plane takes, unless its window is empty.
    /// `beats(new, old)` says whether one place is better than an earlier one.
    pub fn choose(&self, chosen: &mut [Option<usize>], beats: impl Fn(usize, usize) -> bool) {
        chosen.fill(None);
        self.for_each_tap(|position, place, _, _| {
            if chosen[position].is_none_or(|best| beats(place, best)) {
                chosen[position] = Some(place);
            }
        });
    }

    /// For any other call: adds `term(weight, value)` to a plane of the output, for each value of the source that it reads.
    pub fn add_up(&self, source: &[f64], indices: &[i64], sums: &mut [f64], term: impl Fn(f64, f64) -> f64) {
        self.for_each_tap(|position, place, weight, divisor| match self.grad {
            None => sums[position] += term(weight / divisor, source[place]),
            Some(_) if !self.rule.is_max() => sums[place] += term(weight / divisor, source[position]),
            Some(_) if indices[position] == place as i64 => sums[place] += term(1.0, source[position]),
            Some(_) => {}
        });
    }
}
