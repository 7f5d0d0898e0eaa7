//! One thread's product, by the `gemm` project's kernels. Its own front would also compile the complex ones.

use std::ops::{Add, Mul};

use gemcut_runtime::Element;
use gemm_common::Parallelism;

/// A part of a matrix, with its strides in elements.
#[derive(Clone, Copy)]
pub(super) struct Block<A> {
    pub data: *const A,
    pub row: isize,
    pub column: isize,
}

/// A type in which products are summed.
pub(super) trait Multiply: Element + PartialEq + Add<Output = Self> + Mul<Output = Self> {
    /// Adds `left @ right` to `sums`, which is row-major. The sizes are rows, columns and depth.
    ///
    /// # Safety
    /// The three have those sizes, none of which is 0.
    unsafe fn multiply(sums: &mut [Self], left: Block<Self>, right: Block<Self>, sizes: [usize; 3]);
}

#[rustfmt::skip]
macro_rules! multiply {
    ($type:ty, $kernel:path) => {
        impl Multiply for $type {
            unsafe fn multiply(sums: &mut [Self], left: Block<Self>, right: Block<Self>, sizes: [usize; 3]) {
                let [rows, columns, depth] = sizes;
                let [left, right] = ascending(left, right, depth);
                // SAFETY: passed on from the caller. The kernels want column-major sums, so this is the transposed
                // product. Each matrix is given with its column stride first, and nothing is conjugated.
                unsafe {
                    $kernel()(
                        columns, rows, depth,
                        sums.as_mut_ptr(), columns as isize, 1, true,
                        right.data, right.row, right.column,
                        left.data, left.row, left.column,
                        1.0, 1.0, false, false, false, Parallelism::None,
                    )
                };
            }
        }
    };
}

multiply!(f32, gemm_f32::gemm::f32::get_gemm_fn);
multiply!(f64, gemm_f64::gemm::f64::get_gemm_fn);

/// The same terms, in the order in which `right` goes up through memory, as the kernels expect.
fn ascending<A>(left: Block<A>, right: Block<A>, depth: usize) -> [Block<A>; 2] {
    if right.row >= 0 {
        return [left, right];
    }
    let last = depth as isize - 1;
    [
        Block { data: left.data.wrapping_offset(last * left.column), column: -left.column, ..left },
        Block { data: right.data.wrapping_offset(last * right.row), row: -right.row, ..right },
    ]
}
