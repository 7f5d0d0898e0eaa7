//! Moves rectangles of elements between any two layouts and dtypes.

use std::mem::MaybeUninit;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch, u8x16, u16x8, u32x4, u64x2};
use gemcut_runtime::DType;

use crate::convert::{Run, convert};
use crate::simd::LEVEL;

/// Rows shorter than this are moved a column at a time.
const SHORT_ROW: usize = 8;
/// The width of the vectors that transpose a square. Wider ones cost as many shuffles for each element.
const VECTOR_BYTES: usize = 16;
/// The side of the squares that are transposed before they change dtype.
const STAGED: usize = 32;

/// Rows and columns.
pub(crate) type Shape = [usize; 2];

/// Rows that start `pitch` elements apart.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub first: Run,
    pub pitch: isize,
}

impl Grid {
    /// Contiguous rows, from `data`.
    #[inline]
    pub(crate) fn of_rows(data: *mut u8, dtype: DType, pitch: usize) -> Self {
        Self { first: Run { data, dtype, stride: 1 }, pitch: pitch as isize }
    }

    /// The part that starts at this row and column.
    #[inline]
    pub(crate) fn at(self, row: usize, column: usize) -> Self {
        let Run { data, dtype, stride } = self.first;
        Self { first: Run::new(data, dtype, row as isize * self.pitch + column as isize * stride, stride), ..self }
    }

    #[inline]
    pub(crate) fn row(self, row: usize) -> Run {
        self.at(row, 0).first
    }

    /// Whether each row starts where the one before it ends.
    #[inline]
    pub(crate) fn is_one_run(self, [rows, columns]: Shape) -> bool {
        rows == 1 || self.pitch == columns as isize * self.first.stride
    }

    /// The same elements, with rows for columns.
    #[inline]
    pub(crate) fn transposed(self) -> Self {
        Self { first: Run { stride: self.pitch, ..self.first }, pitch: self.first.stride }
    }
}

/// # Safety
/// Both grids have `shape` valid elements, and do not overlap.
pub(crate) unsafe fn convert_grid(to: Grid, from: Grid, shape @ [rows, columns]: Shape) {
    let is_across = to.first.stride == 1 && from.pitch == 1 && from.first.stride.abs() > 1;
    // SAFETY: passed on from the caller; transposing both grids pairs the same elements.
    unsafe {
        if to.is_one_run(shape) && from.is_one_run(shape) {
            convert(to.first, from.first, rows * columns);
        } else if to.pitch == 1 && to.first.stride != 1 {
            convert_grid(to.transposed(), from.transposed(), [columns, rows]);
        } else if !is_across || rows.min(columns) * from.first.dtype.size() < VECTOR_BYTES {
            by_lines(to, from, shape);
        } else if to.first.dtype == from.first.dtype {
            transpose(to, from, shape);
        } else {
            let mut storage = MaybeUninit::<[u64; STAGED * STAGED]>::uninit();
            for (top, left) in
                (0..rows).step_by(STAGED).flat_map(|top| (0..columns).step_by(STAGED).map(move |left| (top, left)))
            {
                let part = [STAGED.min(rows - top), STAGED.min(columns - left)];
                let staged = Grid::of_rows(storage.as_mut_ptr().cast(), from.first.dtype, part[1]);
                transpose(staged, from.at(top, left), part);
                by_lines(to.at(top, left), staged, part);
            }
        }
    }
}

/// # Safety
/// As for [`convert_grid`].
unsafe fn by_lines(to: Grid, from: Grid, [rows, columns]: Shape) {
    let (to, from, lines, length) = if columns < SHORT_ROW.min(rows) {
        (to.transposed(), from.transposed(), columns, rows)
    } else {
        (to, from, rows, columns)
    };
    // SAFETY: passed on from the caller.
    (0..lines).for_each(|line| unsafe { convert(to.row(line), from.row(line), length) });
}

/// # Safety
/// As for [`convert_grid`]. The grids have one dtype, and the rows of `to` and the columns of `from` are contiguous.
unsafe fn transpose(to: Grid, from: Grid, [rows, columns]: Shape) {
    let side = VECTOR_BYTES / to.first.dtype.size();
    let squares @ [top, left] = [rows / side * side, columns / side * side];
    // SAFETY: passed on from the caller; each vector has `side` elements of the dtype's size.
    unsafe {
        dispatch!(*LEVEL, simd => match side {
            2 => transpose_squares::<_, u64x2<_>, 2>(simd, to, from, squares),
            4 => transpose_squares::<_, u32x4<_>, 4>(simd, to, from, squares),
            8 => transpose_squares::<_, u16x8<_>, 8>(simd, to, from, squares),
            _ => transpose_squares::<_, u8x16<_>, 16>(simd, to, from, squares),
        });
        if left < columns {
            by_lines(to.at(0, left), from.at(0, left), [top, columns - left]);
        }
        by_lines(to.at(top, 0), from.at(top, 0), [rows - top, columns]);
    }
}

/// # Safety
/// As for [`transpose`]. The grids hold `V`'s elements, and the shape is made of squares of `SIDE`, its length.
#[inline(always)]
unsafe fn transpose_squares<S: Simd, V: SimdBase<S>, const SIDE: usize>(
    simd: S,
    to: Grid,
    from: Grid,
    [rows, columns]: Shape,
) {
    let to_data = to.first.data.cast::<V::Element>();
    let from_data = from.first.data.cast::<V::Element>();
    // The inner loop takes the short side, so that each cache line is used up before it is evicted.
    for outer in (0..rows.max(columns) as isize).step_by(SIDE) {
        for inner in (0..rows.min(columns) as isize).step_by(SIDE) {
            let (top, left) = if rows <= columns { (inner, outer) } else { (outer, inner) };
            let mut lines = [V::splat(simd, V::Element::default()); SIDE];
            for (column, line) in (left..).zip(&mut lines) {
                // SAFETY: the square is within the grid.
                let values =
                    unsafe { std::slice::from_raw_parts(from_data.offset(top + column * from.first.stride), SIDE) };
                *line = V::from_slice(simd, values);
            }
            for _ in 0..SIDE.ilog2() {
                let before = lines;
                for pair in 0..SIDE / 2 {
                    (lines[2 * pair], lines[2 * pair + 1]) = before[pair].interleave(before[pair + SIDE / 2]);
                }
            }
            for (row, line) in (top..).zip(lines) {
                // SAFETY: as above.
                line.store_slice(unsafe {
                    std::slice::from_raw_parts_mut(to_data.offset(row * to.pitch + left), SIDE)
                });
            }
        }
    }
}
