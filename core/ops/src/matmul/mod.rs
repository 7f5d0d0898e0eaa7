//! Products of matrices and vectors. Every op is one [`Product`]: `beta * addend + alpha * left @ right`, in batches.

mod cases;
mod op;
mod plan;
mod product;

pub use product::{Matrix, Product, pitch};

/// One op of the family.
struct Entry {
    name: &'static str,
    summary: &'static str,
    /// Its tensors: the addend, if it has one, and then the two factors.
    tensors: &'static [&'static str],
    /// The factors' ranks. A vector is a row on the left and a column on the right.
    ranks: [usize; 2],
}

const fn entry(name: &'static str, tensors: &'static [&str], ranks: [usize; 2], summary: &'static str) -> Entry {
    Entry { name, summary, tensors, ranks }
}

const ENTRIES: &[Entry] = &[
    entry("mm", &["input", "mat2"], [2, 2], "The product of two matrices"),
    entry("bmm", &["input", "mat2"], [3, 3], "The products of two batches of matrices"),
    entry("mv", &["input", "vec"], [2, 1], "The product of a matrix and a vector"),
    entry("dot", &["input", "tensor"], [1, 1], "The product of two vectors"),
    entry("addmm", &["input", "mat1", "mat2"], [2, 2], "beta * input + alpha * mm(mat1, mat2)"),
    entry("baddbmm", &["input", "batch1", "batch2"], [3, 3], "beta * input + alpha * bmm(batch1, batch2)"),
    entry("addmv", &["input", "mat", "vec"], [2, 1], "beta * input + alpha * mv(mat, vec)"),
];

/// The positions of the numbers, in the ops that have an addend.
const BETA: usize = 3;
const ALPHA: usize = 4;

impl Entry {
    fn adds(&self) -> bool {
        self.tensors.len() == 3
    }

    /// The positions of the two factors.
    fn factors(&self) -> [usize; 2] {
        [self.tensors.len() - 2, self.tensors.len() - 1]
    }

    /// The position of `allow_tf32`.
    fn allow_tf32(&self) -> usize {
        if self.adds() { ALPHA + 1 } else { 2 }
    }
}

pub(crate) const FAMILY: crate::Family =
    crate::Family { ops: || ENTRIES.iter().map(|entry| Box::new(op::Matmul(entry)) as _).collect() };
