//! Every op of the family.

/// One op of the family.
pub(super) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    /// Its tensors: the addend, if it has one, and then the two factors.
    pub tensors: &'static [&'static str],
    /// The factors' ranks. A vector is a row on the left and a column on the right.
    pub ranks: [usize; 2],
    /// A pointwise op of one operand, which is applied before the result is rounded.
    pub epilogue: Option<&'static str>,
}

const fn entry(name: &'static str, tensors: &'static [&str], ranks: [usize; 2], summary: &'static str) -> Entry {
    Entry { name, summary, tensors, ranks, epilogue: None }
}

const fn addmm_then(name: &'static str, epilogue: &'static str, summary: &'static str) -> Entry {
    Entry { epilogue: Some(epilogue), ..entry(name, &["input", "mat1", "mat2"], [2, 2], summary) }
}

pub(super) const ENTRIES: &[Entry] = &[
    entry("mm", &["input", "mat2"], [2, 2], "The product of two matrices"),
    entry("bmm", &["input", "mat2"], [3, 3], "The products of two batches of matrices"),
    entry("mv", &["input", "vec"], [2, 1], "The product of a matrix and a vector"),
    entry("dot", &["input", "tensor"], [1, 1], "The product of two vectors"),
    entry("addmm", &["input", "mat1", "mat2"], [2, 2], "beta * input + alpha * mm(mat1, mat2)"),
    entry("baddbmm", &["input", "batch1", "batch2"], [3, 3], "beta * input + alpha * bmm(batch1, batch2)"),
    entry("addmv", &["input", "mat", "vec"], [2, 1], "beta * input + alpha * mv(mat, vec)"),
    addmm_then("addmm_relu", "relu", "`relu` of `addmm`, in one pass"),
    addmm_then("addmm_gelu", "gelu", "`gelu` of `addmm`, in one pass"),
    addmm_then("addmm_silu", "silu", "`silu` of `addmm`, in one pass"),
];

impl Entry {
    pub(super) fn adds(&self) -> bool {
        self.tensors.len() == 3
    }
}
