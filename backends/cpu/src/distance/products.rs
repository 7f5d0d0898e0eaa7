//! Sums of squared or absolute differences in f32, at one or two instructions a term where the direct loops take two or
//! three: (a - b)² = a² + b² - 2ab, and |a - b| = 2 max(a, b) - a - b. Close rows lose that to cancellation, so the rows
//! are moved to a centre, and each sum comes with a bound on its error. The vector units bound it.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_runtime::{DType, KernelSpec, Planner, Result};

use super::sums::lanes;
use crate::grid::{Grid, convert_grid};
use crate::scratch::with_scratch;
use crate::simd::LEVEL;

pub(crate) const KERNEL: &str = "cpu_cdist_by_products";
/// The rows whose sums are in registers at once, each against a panel of two vectors of columns.
const STRIP: usize = 5;
/// The terms that are added in a row, which is most of the error.
const RUN: usize = 32;
/// The widest panel, and the lanes of a row's own sums.
const WIDEST: usize = 32;
/// The rows of which the centre is the mean.
pub(super) const SAMPLE: usize = 32;

pub(super) fn kernel_spec() -> KernelSpec {
    let spec = KernelSpec::new(KERNEL, "distance", &["BATCH", "M", "N", "K", "SEARCH"]).param("USE", &[0, 1]);
    spec.pow2_param("ROWS", 8, 1024).pow2_param("COLUMNS", 32, 1024).pow2_param("DEPTH", 32, 512)
}

/// The row that is `i` of the sample: one from each stretch, at a place that no period in the rows can match.
pub(super) fn sampled_row(rows: usize, i: usize) -> usize {
    rows * i / SAMPLE + ((((i * i) as u32).wrapping_mul(0x9e37_79b9) as usize * (rows / SAMPLE)) >> 32)
}

/// A point near the middle of a matrix, on a coarse grid, so that data on a grid stays on one and its ties stay exact.
///
/// # Safety
/// The matrix has that shape, with at least one row.
pub(crate) unsafe fn centre_of(matrix: Grid, [rows, features]: [usize; 2]) -> Vec<f32> {
    let [mut first, mut row, mut sums, mut spreads] = [(); 4].map(|()| vec![0f32; features]);
    for i in 0..SAMPLE {
        // SAFETY: the row is one of the matrix's.
        unsafe { matrix.row(sampled_row(rows, i)).read(if i == 0 { &mut first } else { &mut row }) };
        for (((sum, spread), value), first) in sums.iter_mut().zip(&mut spreads).zip(&row).zip(&first).filter(|_| i > 0)
        {
            (*sum, *spread) = (*sum + (value - first), spread.max((value - first).abs()));
        }
    }
    let mean = |((first, sum), spread): ((f32, f32), f32)| {
        let grid = f32::from_bits(spread.to_bits() & 0x7f80_0000) / 8.0;
        let mean = if grid > 0.0 { ((first + sum / SAMPLE as f32) / grid).round() * grid } else { first };
        if mean.is_finite() { mean } else { 0.0 }
    };
    first.into_iter().zip(sums).zip(spreads).map(mean).collect()
}

/// What each row of one side adds to a pair's sum, and the size that its error follows. A size is NaN if there is no bound.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub own: &'a [f32],
    pub sizes: &'a [f32],
}

/// A pair's sum is both rows' own terms, plus [`Products::weight`] times its total.
pub(crate) struct Tile<'a> {
    /// In rows that are [`Products::columns`] apart.
    pub totals: &'a mut [f32],
    pub rows: Terms<'a>,
    pub columns: Terms<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Products {
    /// Whether the differences are squared.
    pub squares: bool,
    /// The most that a tile has.
    pub rows: usize,
    pub columns: usize,
    depth: usize,
    features: usize,
}

impl Products {
    /// Gives them if the heuristics say that they pay. In a search, they replace sums in f64.
    pub(crate) fn choose(
        planner: &mut Planner<'_>,
        squares: bool,
        is_search: bool,
        [batches, m, n, features]: [usize; 4],
    ) -> Result<Option<Self>> {
        let facts = [("BATCH", batches), ("M", m), ("N", n), ("K", features), ("SEARCH", is_search.into())];
        let [is_used, rows, columns, depth] = planner.choose(KERNEL, &facts, ["USE", "ROWS", "COLUMNS", "DEPTH"])?;
        let even = |total: usize, most: usize, step| total.div_ceil(total.div_ceil(most)).next_multiple_of(step);
        Ok((is_used == 1 && m * n * features > 0).then(|| {
            let (rows, columns, depth) = (even(m, rows, STRIP), even(n, columns, WIDEST), even(features, depth, RUN));
            Self { squares, rows, columns, depth, features }
        }))
    }

    pub(crate) fn weight(self) -> f32 {
        if self.squares { -2.0 } else { 2.0 }
    }

    /// A sum's error is at most this times both rows' sizes, and if it is not of squares, times itself too.
    pub(crate) fn error(self) -> f32 {
        // Eight roundings besides the additions: of the centring, the own terms and the last sum.
        (RUN + self.depth / RUN + self.features.div_ceil(self.depth) + 8) as f32 * (f32::EPSILON / 2.0)
    }

    /// Gives `visit` the sums of `height` rows of `x1` against `count` of `x2`.
    ///
    /// # Safety
    /// The matrices have those rows, of as many features as `centre` has.
    pub(crate) unsafe fn tile(
        self,
        [x1, x2]: [Grid; 2],
        [height, count]: [usize; 2],
        centre: &[f32],
        visit: impl FnOnce(Tile<'_>),
    ) {
        let (width, sides) = (2 * lanes::<f32>(), self.rows + self.columns);
        // Not a power of two, or a strip's rows would share a set of the cache.
        let pitch = self.depth + 16;
        let lengths = [self.rows * pitch, width * self.depth, self.rows * self.columns, sides, sides];
        let mut sums = vec![[0f64; 2]; sides];
        with_scratch::<f32, 5>(lengths, |[packed, panel, totals, own, sizes]| {
            packed[height * pitch..height.next_multiple_of(STRIP) * pitch].fill(0.0);
            for (start, centre) in (0..).step_by(self.depth).zip(centre.chunks(self.depth)) {
                let depth = centre.len();
                for (i, row) in packed.chunks_mut(pitch).take(height).enumerate() {
                    // SAFETY: the caller vouches for the row, and the features are below the centre's.
                    unsafe { x1.at(i, start).first.read(&mut row[..depth]) };
                    dispatch!(*LEVEL, _ => self.centre_row(row, centre, &mut sums[i]));
                }
                for left in (0..count).step_by(width) {
                    let (panel, lanes) = (&mut panel[..width * depth], width.min(count - left));
                    if lanes < width {
                        panel.fill(0.0);
                    }
                    let transposed = Grid::of_rows(panel.as_mut_ptr().cast(), DType::F32, width);
                    // SAFETY: as above.
                    unsafe { convert_grid(transposed, x2.at(left, start).transposed(), [depth, lanes]) };
                    let sums = &mut sums[self.rows + left..][..width];
                    dispatch!(*LEVEL, _ => match width {
                        8 => self.centre_panel::<8>(panel, centre, sums),
                        16 => self.centre_panel::<16>(panel, centre, sums),
                        _ => self.centre_panel::<WIDEST>(panel, centre, sums),
                    });
                    let strips = packed.chunks(STRIP * pitch).zip(totals.chunks_mut(STRIP * self.columns));
                    for (rows, totals) in strips.take(height.div_ceil(STRIP)) {
                        let totals = &mut totals[left..];
                        match self.squares {
                            true => {
                                dispatch!(*LEVEL, simd => strip::<_, true>(simd, rows, panel, totals, self.columns, start == 0))
                            }
                            false => {
                                dispatch!(*LEVEL, simd => strip::<_, false>(simd, rows, panel, totals, self.columns, start == 0))
                            }
                        }
                    }
                }
            }
            for ((own, size), &[sum, magnitude]) in own.iter_mut().zip(&mut *sizes).zip(&sums) {
                // The sums of anything else may leave f32's range.
                let is_usable = magnitude == 0.0 || (1e-24..=1e30).contains(&magnitude);
                *own = if self.squares { magnitude } else { -sum } as f32;
                *size = if is_usable { magnitude as f32 } else { f32::NAN };
            }
            let terms = |range: std::ops::Range<usize>| Terms { own: &own[range.clone()], sizes: &sizes[range] };
            visit(Tile { totals, rows: terms(0..height), columns: terms(self.rows..self.rows + count) });
        });
    }

    /// The sums of each of N lanes, and of their squares or magnitudes.
    #[inline(always)]
    fn lane_sums<const N: usize>(self, values: &[f32]) -> [[f64; N]; 2] {
        let (mut sums, mut sizes, vectors) = ([0.0; N], [0.0; N], values.as_chunks::<N>().0);
        if self.squares {
            for values in vectors {
                for lane in 0..N {
                    sizes[lane] += f64::from(values[lane]) * f64::from(values[lane]);
                }
            }
            return [sums, sizes];
        }
        for values in vectors {
            for lane in 0..N {
                sums[lane] += f64::from(values[lane]);
                sizes[lane] += f64::from(values[lane].abs());
            }
        }
        [sums, sizes]
    }

    /// `row` is padded.
    #[inline(always)]
    fn centre_row(self, row: &mut [f32], centre: &[f32], sums: &mut [f64; 2]) {
        for (value, centre) in row.iter_mut().zip(centre) {
            *value -= centre;
        }
        let row = &mut row[..centre.len().next_multiple_of(16)];
        row[centre.len()..].fill(0.0);
        for (sum, lanes) in sums.iter_mut().zip(self.lane_sums::<16>(row)) {
            *sum += sum_of_lanes(lanes);
        }
    }

    #[inline(always)]
    fn centre_panel<const WIDTH: usize>(self, panel: &mut [f32], centre: &[f32], sums: &mut [[f64; 2]]) {
        for (values, centre) in panel.as_chunks_mut::<WIDTH>().0.iter_mut().zip(centre) {
            for value in values {
                *value -= centre;
            }
        }
        let [own, sizes] = self.lane_sums::<WIDTH>(panel);
        for lane in 0..WIDTH {
            sums[lane] = [sums[lane][0] + own[lane], sums[lane][1] + sizes[lane]];
        }
    }
}

#[inline(always)]
pub(crate) fn sum_of_lanes(lanes: [f64; 16]) -> f64 {
    let mut quarters = [0.0; 4];
    for i in 0..4 {
        quarters[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12]);
    }
    (quarters[0] + quarters[2]) + (quarters[1] + quarters[3])
}

/// Adds a strip of `rows` against a panel to `totals`, whose rows are `pitch` apart, or if it is the `first` sets them.
#[inline(always)]
fn strip<S: Simd, const SQUARES: bool>(
    simd: S,
    rows: &[f32],
    panel: &[f32],
    totals: &mut [f32],
    pitch: usize,
    first: bool,
) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    // Multiplying by 1 moves the addition off the units that the maximum needs.
    let one = S::f32s::splat(simd, std::hint::black_box(1.0));
    let row_pitch = rows.len() / STRIP;
    assert!(panel.len() <= row_pitch * 2 * lanes);
    let mut sums = [zero; 2 * STRIP];
    for (start, panel) in (0..).step_by(RUN).zip(panel.chunks(RUN * 2 * lanes)) {
        let mut run = [zero; 2 * STRIP];
        for (k, columns) in panel.chunks_exact(2 * lanes).enumerate() {
            let columns = [S::f32s::from_slice(simd, &columns[..lanes]), S::f32s::from_slice(simd, &columns[lanes..])];
            for i in 0..STRIP {
                // SAFETY: a row has at least the panel's features.
                let row = S::f32s::splat(simd, unsafe { *rows.get_unchecked(i * row_pitch + start + k) });
                for (run, column) in run[2 * i..].iter_mut().zip(columns) {
                    *run = if SQUARES { row.mul_add(column, *run) } else { row.max(column).mul_add(one, *run) };
                }
            }
        }
        for i in 0..2 * STRIP {
            sums[i] += run[i];
        }
        // No registers are left for them, and the compiler must not give them the run's.
        std::hint::black_box(&mut sums);
    }
    for (i, sum) in sums.into_iter().enumerate() {
        let total = &mut totals[i / 2 * pitch + i % 2 * lanes..][..lanes];
        (if first { sum } else { sum + S::f32s::from_slice(simd, total) }).store_slice(total);
    }
}
