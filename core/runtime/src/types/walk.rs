//! Several tensors stepped through together.

use smallvec::SmallVec;

/// Maps a position to an offset in each of `N` tensors, with as few dimensions as their strides allow.
#[derive(Clone, Debug)]
pub struct Walk<const N: usize> {
    /// Sizes and strides, innermost first. Never empty.
    dims: SmallVec<[(usize, [isize; N]); 4]>,
}

impl Walk<1> {
    /// Steps through `layout` in row-major order, whatever its strides.
    pub fn row_major(layout: &crate::types::layout::Layout) -> Self {
        Self::new(layout.shape().iter().zip(layout.strides()).rev().map(|(&size, &stride)| (size, [stride])))
    }
}

impl<const N: usize> Walk<N> {
    /// From each dimension's size and strides, innermost first.
    pub fn new(dims: impl IntoIterator<Item = (usize, [isize; N])>) -> Self {
        let mut merged = SmallVec::<[(usize, [isize; N]); 4]>::new();
        for (size, strides) in dims.into_iter().filter(|dim| dim.0 != 1) {
            match merged.last_mut() {
                Some((inner, steps)) if steps.map(|step| step.wrapping_mul(*inner as isize)) == strides => {
                    *inner *= size
                }
                _ => merged.push((size, strides)),
            }
        }
        if merged.is_empty() {
            merged.push((1, [0; N]));
        }
        Self { dims: merged }
    }

    /// The same walk with at least `rank` dimensions. Each rank is a compile, so this lets one kernel serve several.
    #[doc(hidden)]
    pub fn padded(mut self, rank: usize) -> Self {
        self.dims.resize(self.dims.len().max(rank), (1, [0; N]));
        self
    }

    /// Each dimension's size and strides, innermost first. There is at least one.
    pub fn dims(&self) -> &[(usize, [isize; N])] {
        &self.dims
    }

    /// The number of positions.
    pub fn count(&self) -> usize {
        self.dims.iter().map(|dim| dim.0).product()
    }

    /// Each tensor's offset, in elements, at `position`.
    #[inline]
    pub fn offsets(&self, mut position: usize) -> [isize; N] {
        let mut offsets = [0; N];
        for (dim, &(size, strides)) in self.dims.iter().enumerate() {
            let (outer, index) =
                if dim + 1 == self.dims.len() { (0, position) } else { (position / size, position % size) };
            offsets.iter_mut().zip(strides).for_each(|(offset, stride)| *offset += index as isize * stride);
            position = outer;
        }
        offsets
    }

    /// Calls `visit(offsets, length)` for each piece of `positions` that lies along the innermost dimension.
    #[inline]
    #[doc(hidden)]
    pub fn for_each_run(&self, positions: std::ops::Range<usize>, mut visit: impl FnMut([isize; N], usize)) {
        let (size, mut position) = (self.dims[0].0, positions.start);
        while position < positions.end {
            let length = (size - position % size).min(positions.end - position);
            visit(self.offsets(position), length);
            position += length;
        }
    }

    /// Whether every aligned run of `width` positions is one aligned run of elements in tensor `tensor`.
    #[doc(hidden)]
    pub fn is_vectorizable(&self, tensor: usize, width: usize) -> bool {
        let ((size, strides), outer) = (self.dims[0], &self.dims[1..]);
        strides[tensor] == 1
            && (outer.is_empty() || size % width == 0)
            && outer.iter().all(|dim| dim.1[tensor] % width as isize == 0)
    }
}
