//! Any call of the family, seen as a batch of matrix products.

use gemcut_runtime::{Args, DType, Invocation, Layout, Memory, Planner, ScalarArg, TensorArg, arguments};

use super::table::{ENTRIES, Entry};
use crate::common::vector::{VECTOR_BYTES, full_width};

// Each op gives the tensors its own names, from the table.
arguments! {
    pub(super) struct MmArgs<'a> { left: TensorArg<'a>, right: TensorArg<'a>, allow_tf32: bool = false }

    pub(super) struct AddmmArgs<'a> {
        addend: TensorArg<'a>,
        left: TensorArg<'a>,
        right: TensorArg<'a>,
        // Left out, it is 1 and the planner knows it, so a library can add the addend as a bias.
        beta: Option<ScalarArg>,
        alpha: ScalarArg = 1,
        allow_tf32: bool = false,
    }
}

/// The arguments of any op of the family.
pub(super) struct Operands<'a> {
    pub left: TensorArg<'a>,
    pub right: TensorArg<'a>,
    pub addend: Option<TensorArg<'a>>,
    pub alpha: Option<ScalarArg>,
    pub beta: Option<ScalarArg>,
    pub allow_tf32: bool,
}

impl<'a> Operands<'a> {
    pub(super) fn new(entry: &Entry, args: &'a Args) -> Self {
        let named = |tensor: TensorArg<'a>| TensorArg { name: entry.tensors[tensor.position], ..tensor };
        if entry.adds() {
            let AddmmArgs { addend, left, right, beta, alpha, allow_tf32 } = args.read();
            let addend = Some(named(addend));
            return Self { left: named(left), right: named(right), addend, alpha: Some(alpha), beta, allow_tf32 };
        }
        let MmArgs { left, right, allow_tf32 } = args.read();
        Self { left: named(left), right: named(right), addend: None, alpha: None, beta: None, allow_tf32 }
    }
}

/// Where a batch of matrices lies. The strides are in elements, and are 0 along a size of 1.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Matrix {
    pub memory: Memory,
    /// Of its first element, in bytes.
    pub alignment: usize,
    pub batch: isize,
    pub row: isize,
    pub column: isize,
}

impl Matrix {
    /// `has` says which of batches, rows and columns are dimensions of the tensor, once it is broadcast.
    fn new(memory: Memory, layout: &Layout, has: [bool; 3]) -> Self {
        let strides = layout.broadcast_strides(layout.rank(), has.iter().filter(|&&has| has).count());
        let mut strides = strides.into_iter().filter(|_| layout.numel() > 0);
        let [batch, row, column] = has.map(|has| if has { strides.next().unwrap_or(0) } else { 0 });
        Self { memory, alignment: layout.alignment(), batch, row, column }
    }

    /// With rows and columns exchanged.
    pub fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }

    /// The elements from the first to the one at these coordinates.
    #[inline]
    pub fn offset(&self, batch: usize, row: usize, column: usize) -> isize {
        batch as isize * self.batch + row as isize * self.row + column as isize * self.column
    }

    /// BLAS's leading dimension, if it is row-major at this size.
    pub fn pitch(&self, rows: usize, columns: usize) -> Option<usize> {
        pitch([rows, columns], [self.row, self.column])
    }
}

/// The elements from one row to the next, if each row is contiguous and ends before the next starts.
#[inline]
pub fn pitch([rows, columns]: [usize; 2], [row, column]: [isize; 2]) -> Option<usize> {
    let pitch = if rows == 1 { columns } else { usize::try_from(row).ok()? };
    ((columns == 1 || column == 1) && pitch >= columns).then_some(pitch)
}

/// `out = beta * addend + alpha * left @ right`, where `left` is `rows` by `depth` and `right` is `depth` by `columns`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Product {
    pub dtype: DType,
    pub batches: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: Matrix,
    pub right: Matrix,
    pub addend: Option<Matrix>,
    pub out: Matrix,
    /// `None` stands for 1.
    pub alpha: Option<ScalarArg>,
    /// `None` stands for 1, or for 0 if there is no addend.
    pub beta: Option<ScalarArg>,
    /// Whether a run may be given the addend as its output.
    pub may_be_in_place: bool,
    pub allow_tf32: bool,
    /// The pointwise op that each result then goes through. The family `matmul` has none.
    pub(super) epilogue: Option<&'static str>,
}

impl Product {
    /// The same product with a matrix on the left and one column on the right, if the terms of both are aligned vectors.
    pub fn by_vectors(self) -> Option<Self> {
        let product = if self.columns > 1 { self.transposed() } else { self };
        let width = full_width(product.dtype);
        let suits = |factor: Matrix| {
            let is_aligned = [factor.batch, factor.row].iter().all(|stride| stride % width as isize == 0);
            factor.column == 1 && factor.alignment >= VECTOR_BYTES && is_aligned
        };
        let is_whole = product.columns == 1 && product.depth.is_multiple_of(width);
        (is_whole && suits(product.left) && suits(product.right.transposed())).then_some(product)
    }

    /// A call of one of the family's ops. A column-major output is made row-major, by transposing everything.
    pub fn new(planner: &Planner<'_>) -> Self {
        let entry = ENTRIES.iter().find(|entry| entry.name == planner.op).expect("the op is one of the family's");
        let Operands { left, right, addend, alpha, beta, allow_tf32 } = Operands::new(entry, planner.args);
        let out = &planner.outputs[0];
        let has @ [has_batches, has_rows, has_columns] = [left.rank() == 3, left.rank() > 1, right.rank() > 1];
        let from_end = |layout: &Layout, back: usize| layout.shape()[layout.rank() - back];
        let product = Self {
            dtype: out.dtype(),
            batches: if has_batches { from_end(&left, 3) } else { 1 },
            rows: if has_rows { from_end(&left, 2) } else { 1 },
            columns: if has_columns { from_end(&right, 1) } else { 1 },
            depth: from_end(&left, 1),
            left: Matrix::new(left.memory(), &left, [has_batches, has_rows, true]),
            right: Matrix::new(right.memory(), &right, [has_batches, true, has_columns]),
            addend: addend.map(|addend| Matrix::new(addend.memory(), &addend, has)),
            out: Matrix::new(Memory::Output(0), out, has),
            alpha,
            beta,
            may_be_in_place: planner.may_be_in_place,
            allow_tf32,
            epilogue: entry.epilogue,
        };
        if product.out.row == 1 { product.transposed() } else { product }
    }

    pub(super) fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            left: self.right.transposed(),
            right: self.left.transposed(),
            addend: self.addend.map(Matrix::transposed),
            out: self.out.transposed(),
            ..self
        }
    }

    /// The inputs that heuristics see.
    pub fn sizes(&self) -> [(&'static str, usize); 4] {
        [("BATCH", self.batches), ("M", self.rows), ("N", self.columns), ("K", self.depth)]
    }

    /// `alpha` and `beta` in one run. With no addend, they are 1 and 0.
    #[inline]
    pub fn scales(&self, call: &Invocation<'_>) -> [f64; 2] {
        let value = |scale: Option<ScalarArg>| scale.map_or(1.0, |scale| call.scalar(scale.position).to_f64());
        if self.addend.is_some() { [value(self.alpha), value(self.beta)] } else { [1.0, 0.0] }
    }
}
