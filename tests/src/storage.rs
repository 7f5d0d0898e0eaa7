//! Where a test tensor lies in its memory, between two guard bands.

use std::ops::Range;

use gemcut_runtime::{
    Arrangement, DType, Dims, Draw, Element, Input, Layout, Result, Sample, Walk, host_memory, with_element,
};
use rayon::prelude::*;

use crate::catalog::mix;

const GUARD_BYTES: usize = 1024;
const BLOCK: usize = 1 << 16;
/// In every float type this is NaN, so a kernel that reads outside an input shows it in its result.
pub(crate) const POISON: u8 = 0xff;

#[derive(Clone)]
pub(crate) struct Storage {
    pub layout: Layout,
    /// The bytes before the element whose indices are all zero.
    pub first: usize,
}

/// The index of element number `position`, counted row-major.
pub(crate) fn unravel(mut position: usize, shape: &[usize]) -> Dims {
    let mut index = Dims::from_elem(0, shape.len());
    for (i, &size) in index.iter_mut().zip(shape).rev() {
        (position, *i) = (position / size, position % size);
    }
    index
}

impl Storage {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { first: GUARD_BYTES + layout.extent().start.unsigned_abs(), layout }
    }

    pub(crate) fn arranged(dtype: DType, shape: &[usize], arrangement: Arrangement) -> Result<Self> {
        let packed = |shape: &[usize]| {
            Layout::contiguous("a case's tensor", dtype, shape).map(|layout| layout.strides().to_vec())
        };
        let mut strides = packed(shape)?;
        match (arrangement, shape) {
            (Arrangement::Transposed, _) => {
                strides = packed(&shape.iter().rev().copied().collect::<Dims>())?;
                strides.reverse();
            }
            (Arrangement::Sliced, _) => strides.iter_mut().for_each(|stride| *stride *= 2),
            (Arrangement::Padded, [outer @ .., last]) => {
                strides = packed(&[outer, &[(last + 1).next_multiple_of(16)]].concat())?
            }
            (Arrangement::Expanded, [_, ..]) => strides[0] = 0,
            (Arrangement::Reversed, _) => strides.iter_mut().for_each(|stride| *stride = -*stride),
            _ => {}
        }
        let mut storage = Self::new(Layout::new("a case's tensor", dtype, shape, &strides)?);
        storage.first += usize::from(arrangement == Arrangement::Misaligned) * dtype.size();
        Ok(storage)
    }

    pub(crate) fn of(input: &Input) -> Result<Self> {
        let Some(strides) = &input.strides else { return Self::arranged(input.dtype, &input.shape, input.arrangement) };
        let mut storage = Self::new(Layout::new("a case's tensor", input.dtype, &input.shape, strides)?);
        storage.first += usize::from(input.arrangement == Arrangement::Misaligned) * input.dtype.size();
        Ok(storage)
    }

    fn extent(&self) -> Range<usize> {
        let extent = self.layout.extent();
        self.first.wrapping_add_signed(extent.start)..self.first.wrapping_add_signed(extent.end)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.extent().end + GUARD_BYTES
    }

    pub(crate) fn poisoned(&self, poison: u8) -> Result<Vec<u8>> {
        let mut bytes = host_memory::vec(self.bytes())?;
        bytes.fill(poison);
        Ok(bytes)
    }

    /// The ranges of bytes that hold elements, in order.
    pub(crate) fn elements(&self) -> Vec<Range<usize>> {
        if self.layout.is_dense() {
            return vec![self.extent()];
        }
        let (walk, size) = (Walk::row_major(&self.layout), self.layout.dtype().size());
        let start = |position| self.first.wrapping_add_signed(walk.offsets(position)[0] * size as isize);
        let mut starts: Vec<_> = (0..self.layout.numel()).map(start).collect();
        starts.sort_unstable();
        starts.dedup();
        starts.into_iter().map(|start| start..start + size).collect()
    }

    /// The ranges of bytes that hold no element: the guard bands, and any gaps.
    pub(crate) fn gaps(&self) -> Vec<Range<usize>> {
        let elements = self.elements();
        let starts = [0].into_iter().chain(elements.iter().map(|range| range.end));
        starts
            .zip(elements.iter().map(|range| range.start).chain([self.bytes()]))
            .map(|(start, end)| start..end)
            .collect()
    }

    pub(crate) fn fill(&self, input: &Input, seed: u64, earlier: &[Sample]) -> Result<Sample> {
        let (mut bytes, size, shape) = (self.poisoned(POISON)?, input.dtype.size(), self.layout.shape());
        let write = |position: usize, index: &[usize], to: &mut [u8]| {
            let bits = mix(seed.wrapping_add(position as u64));
            let value = (input.fill)(Draw::new(index, bits, earlier));
            if input.dtype == DType::Bool {
                // Any byte but 0 is true, as in a view of other data.
                to[0] = if bool::from_scalar(value) { [1, 2, 0x80, 0xff][(bits >> 62) as usize] } else { 0 };
                return;
            }
            // SAFETY: `to` holds one element.
            with_element!(input.dtype, T => unsafe { to.as_mut_ptr().cast::<T>().write_unaligned(T::from_scalar(value)) });
        };
        if self.layout.is_dense() && self.layout.strides().iter().all(|&stride| stride >= 0) {
            let order = self.layout.order();
            bytes[self.extent()].par_chunks_mut(BLOCK * size).enumerate().for_each(|(block, bytes)| {
                let (mut index, mut rest) = (Dims::from_elem(0, shape.len()), block * BLOCK);
                order.iter().for_each(|&dim| (rest, index[dim]) = (rest / shape[dim], rest % shape[dim]));
                for to in bytes.chunks_exact_mut(size) {
                    write(index.iter().zip(shape).fold(0, |position, (i, size)| position * size + i), &index, to);
                    for &dim in &order {
                        index[dim] = if index[dim] + 1 == shape[dim] { 0 } else { index[dim] + 1 };
                        if index[dim] != 0 {
                            break;
                        }
                    }
                }
            });
        } else {
            for position in 0..self.layout.numel() {
                let index = unravel(position, shape);
                let start = self.first.wrapping_add_signed(self.layout.offset(&index) * size as isize);
                write(position, &index, &mut bytes[start..start + size]);
            }
        }
        Ok(Sample::new(self.layout.clone(), bytes, self.first))
    }
}
