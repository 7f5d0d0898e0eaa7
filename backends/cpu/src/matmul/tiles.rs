//! Matrix products by tiles of the output. A task sums one tile in f32 or f64, and then scales, adds and rounds it.
//! Half types are converted a block at a time on the way in. Arithmetic bounds it.

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::matmul::{Matrix, Product};
use gemcut_runtime::{DType, Invocation, Planner, Result};

use super::multiply::{Block, Multiply};
use crate::convert::Run;
use crate::simd::LEVEL;
use crate::threads::share;

/// Roughly, on one core.
const MULTIPLIES_PER_NANOSECOND: usize = 24;

struct Tiling {
    product: Product,
    rows: usize,
    columns: usize,
    /// The terms that are multiplied at once.
    depth: usize,
}

/// One task's part of the output.
struct Tile {
    batch: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let product = Product::new(planner);
    let [rows, columns, depth] = planner.choose("cpu_matmul", &product.sizes(), ["ROWS", "COLUMNS", "DEPTH"])?;
    let (rows, columns) = (rows.min(product.rows), columns.min(product.columns));
    let depth = if product.dtype == product.dtype.accumulator() { product.depth.max(1) } else { depth };
    let tiling = Tiling { product, rows, columns, depth };
    let tasks = product.batches * product.rows.div_ceil(rows) * product.columns.div_ceil(columns);
    // A thin tile costs what it reads, more than what it multiplies.
    let cost = (rows.max(4) * columns.max(4)).saturating_mul(product.depth + 16) / MULTIPLIES_PER_NANOSECOND + 100;
    let run = if product.dtype == DType::F64 { Tiling::run::<f64> } else { Tiling::run::<f32> };
    // SAFETY: the step runs on memory that is as planned, and its tasks, each run once, cover the output.
    unsafe {
        planner.call(move |call| {
            share(call.stream(), tasks, cost, &|tasks| run(&tiling, call, tasks));
            Ok(())
        })
    }
}

impl Tiling {
    fn tile(&self, task: usize) -> Tile {
        let Product { rows, columns, .. } = self.product;
        let down = rows.div_ceil(self.rows);
        let across = columns.div_ceil(self.columns);
        let row = task / across % down * self.rows;
        let column = task % across * self.columns;
        let rows = row..rows.min(row + self.rows);
        let columns = column..columns.min(column + self.columns);
        Tile { batch: task / across / down, rows, columns }
    }

    /// The run along a row of `matrix`, from a batch, a row and a column.
    fn row_of(&self, call: &Invocation<'_>, matrix: Matrix, [batch, row, column]: [usize; 3]) -> Run {
        Run::new(call.address(matrix.memory), self.product.dtype, matrix.offset(batch, row, column), matrix.column)
    }

    /// # Safety
    /// `call` is a run of the plan, and no other thread has these tasks.
    unsafe fn run<A: Multiply>(&self, call: &Invocation<'_>, tasks: Range<usize>) {
        let Product { left, right, depth, .. } = self.product;
        let (mut sums, mut lefts, mut rights) = (Vec::new(), Vec::new(), Vec::new());
        for tile in tasks.map(|task| self.tile(task)) {
            sums.clear();
            sums.resize(tile.rows.len() * tile.columns.len(), A::default());
            // SAFETY: the tile and the terms lie within the planned tensors.
            unsafe {
                for terms in (0..depth).step_by(self.depth).map(|first| first..depth.min(first + self.depth)) {
                    let left = self.block(call, left, tile.batch, [&tile.rows, &terms], &mut lefts);
                    let right = self.block(call, right, tile.batch, [&terms, &tile.columns], &mut rights);
                    A::multiply(&mut sums, left, right, [tile.rows.len(), tile.columns.len(), terms.len()]);
                }
                self.finish(call, &tile, &mut sums, &mut lefts);
            }
        }
    }

    /// A part of `matrix`: in place if it holds `A`s, else converted into `spare` in the order of its memory.
    ///
    /// # Safety
    /// The part lies within the matrix, and is not empty.
    unsafe fn block<A: Multiply>(
        &self,
        call: &Invocation<'_>,
        matrix: Matrix,
        batch: usize,
        [rows, columns]: [&Range<usize>; 2],
        spare: &mut Vec<A>,
    ) -> Block<A> {
        if self.product.dtype == A::DTYPE {
            let data = self.row_of(call, matrix, [batch, rows.start, columns.start]).data.cast();
            return Block { data, row: matrix.row, column: matrix.column };
        }
        let by_columns = matrix.row == 1 && matrix.column != 1;
        let (matrix, lines, along) =
            if by_columns { (matrix.transposed(), columns, rows) } else { (matrix, rows, columns) };
        spare.resize(lines.len() * along.len(), A::default());
        for (line, to) in lines.clone().zip(spare.chunks_exact_mut(along.len())) {
            // SAFETY: passed on from the caller.
            unsafe { self.row_of(call, matrix, [batch, line, along.start]).read(to) };
        }
        let (row, column) = if by_columns { (1, along.len() as isize) } else { (along.len() as isize, 1) };
        Block { data: spare.as_ptr(), row, column }
    }

    /// # Safety
    /// As for [`Tiling::run`].
    unsafe fn finish<A: Multiply>(&self, call: &Invocation<'_>, tile: &Tile, sums: &mut [A], spare: &mut Vec<A>) {
        let [alpha, beta] = self.product.scales(call).map(|scale| A::from_scalar(scale.into()));
        let addend = self.product.addend.filter(|_| beta != A::default());
        spare.resize(tile.columns.len(), A::default());
        for (row, sums) in tile.rows.clone().zip(sums.chunks_exact_mut(tile.columns.len())) {
            let start = [tile.batch, row, tile.columns.start];
            if let Some(addend) = addend {
                // SAFETY: the row is in the tile. If the addend is the output, it is written only after this.
                let added = unsafe { self.row_of(call, addend, start).view(spare) };
                dispatch!(*LEVEL, _ => for (sum, &added) in sums.iter_mut().zip(added) {
                    *sum = alpha * *sum + beta * added;
                });
            } else if self.product.addend.is_some() {
                dispatch!(*LEVEL, _ => sums.iter_mut().for_each(|sum| *sum = alpha * *sum));
            }
            // SAFETY: the row is in the tile, which is this task's alone.
            unsafe { self.row_of(call, self.product.out, start).write(sums) };
        }
    }
}
