//! A tensor's description without its data, and the shape rules that every op shares.

use std::ops::Range;

use smallvec::SmallVec;

use crate::types::dtype::DType;
use crate::types::error::{Error, Result};

/// The most dimensions that a tensor may have.
pub const MAX_RANK: usize = 64;
/// The widest alignment that plans tell apart, and that a new output or workspace must have.
pub(crate) const ALIGNMENT: usize = 16;
/// Far past any memory, and low enough that sums and small multiples of offsets cannot overflow.
pub(crate) const MAX_BYTES: usize = 1 << 56;

/// One number for each dimension.
pub type Dims<T = usize> = SmallVec<[T; 6]>;

/// A tensor's dtype, shape, strides and alignment. Its sizes and offsets are known not to overflow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    dtype: DType,
    shape: Dims,
    strides: Dims<isize>,
    alignment: usize,
}

impl Layout {
    /// Any strides, in elements. Errors call the tensor `name`.
    pub fn new(name: &str, dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        check_shape(name, dtype, shape)?;
        if strides.len() != shape.len() {
            return Err(Error::invalid(name, format!("has {} dimensions but {} strides", shape.len(), strides.len())));
        }
        let steps =
            shape.iter().zip(strides).map(|(&n, stride)| n.saturating_sub(1).saturating_mul(stride.unsigned_abs()));
        if steps.fold(0, usize::saturating_add) > MAX_BYTES / dtype.size() {
            return Err(Error::invalid(name, format!("has strides {strides:?}, which reach past 2^56 bytes")));
        }
        // A stride that is never stepped may be any number, on which a planner's arithmetic could overflow.
        let strides = strides.iter().map(|&stride| stride.clamp(-(MAX_BYTES as isize), MAX_BYTES as isize)).collect();
        Ok(Self { dtype, shape: shape.into(), strides, alignment: ALIGNMENT })
    }

    /// Row-major.
    pub fn contiguous(name: &str, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::dense(name, dtype, shape, &(0..shape.len()).rev().collect::<Dims>())
    }

    /// No gaps, with the dimensions nested as `order` lists them, innermost first.
    pub fn dense(name: &str, dtype: DType, shape: &[usize], order: &[usize]) -> Result<Self> {
        check_shape(name, dtype, shape)?;
        let mut strides = Dims::from_elem(0, shape.len());
        let mut step = 1;
        for &dim in order {
            strides[dim] = step;
            step *= shape[dim].max(1) as isize;
        }
        Self::new(name, dtype, shape, &strides)
    }

    /// No gaps and no overlap, with the dimensions in the order that they have here.
    pub fn densified(&self, name: &str) -> Result<Self> {
        match self.is_dense() {
            true => Ok(Self { alignment: ALIGNMENT, ..self.clone() }),
            false => Self::dense(name, self.dtype, &self.shape, &self.order()),
        }
    }

    /// The same layout for data at `address`.
    #[doc(hidden)]
    pub fn at_address(self, address: usize) -> Self {
        Self { alignment: alignment_of(address), ..self }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Its size in each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements between neighbours in each dimension; they may be zero or negative.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The largest power of two, up to 16, that divides the first element's address.
    pub fn alignment(&self) -> usize {
        self.alignment
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes that it touches, counted from its first element.
    pub fn extent(&self) -> Range<isize> {
        extent(self.dtype, &self.shape, &self.strides)
    }

    /// The elements from the first to the one at `index`.
    pub fn offset(&self, index: &[usize]) -> isize {
        index.iter().zip(&self.strides).map(|(&i, stride)| i as isize * stride).sum()
    }

    /// Its dimensions from innermost to outermost. One with stride 0 says nothing of the order, so it stays put.
    #[doc(hidden)]
    pub fn order(&self) -> Dims {
        let mut order: Dims = (0..self.rank()).rev().collect();
        let mut moving: Dims = order.iter().copied().filter(|&dim| self.strides[dim] != 0).collect();
        moving.sort_by_key(|&dim| (self.strides[dim].unsigned_abs(), self.shape[dim]));
        let slots = order.iter_mut().filter(|dim| self.strides[**dim] != 0);
        slots.zip(moving).for_each(|(slot, dim)| *slot = dim);
        order
    }

    /// Whether it is row-major with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.is_packed_in((0..self.rank()).rev())
    }

    /// Whether some order of its dimensions is contiguous.
    pub fn is_dense(&self) -> bool {
        self.is_packed_in(self.order())
    }

    /// Whether it has no gaps with its dimensions nested as `order` lists them, innermost first.
    #[doc(hidden)]
    pub fn is_packed_in(&self, order: impl IntoIterator<Item = usize>) -> bool {
        let mut step = 1;
        let mut packed = |dim: usize| {
            let fits = self.shape[dim] == 1 || self.strides[dim] == step;
            step *= self.shape[dim] as isize;
            fits
        };
        self.numel() == 0 || order.into_iter().all(&mut packed)
    }

    /// True when two elements share an address, and for the rare interleavings that might.
    pub(crate) fn may_overlap_itself(&self) -> bool {
        let mut reach = 0;
        let collides = |dim: usize| {
            let (size, stride) = (self.shape[dim], self.strides[dim].unsigned_abs());
            let collides = size > 1 && stride <= reach;
            reach += (size - 1) * stride;
            collides
        };
        self.numel() > 0 && self.order().into_iter().any(collides)
    }

    /// The strides of its first `dims` dimensions when they are broadcast to `rank` dimensions.
    #[doc(hidden)]
    pub fn broadcast_strides(&self, dims: usize, rank: usize) -> Dims<isize> {
        let own = (0..dims).map(|dim| if self.shape[dim] == 1 { 0 } else { self.strides[dim] });
        std::iter::repeat_n(0, rank - dims).chain(own).collect()
    }
}

fn check_shape(name: &str, dtype: DType, shape: &[usize]) -> Result<()> {
    if shape.len() > MAX_RANK {
        return Err(Error::invalid(name, format!("may have at most {MAX_RANK} dimensions, got {}", shape.len())));
    }
    if shape.iter().fold(dtype.size(), |bytes, &n| bytes.saturating_mul(n.max(1))) > MAX_BYTES {
        return Err(Error::too_large(name, format!("{dtype}{shape:?} overflows the limit of 2^56 bytes")));
    }
    Ok(())
}

pub(crate) fn alignment_of(address: usize) -> usize {
    1 << (address | ALIGNMENT).trailing_zeros()
}

/// Wraps rather than panics, because the dispatcher calls it on layouts that it has yet to check.
pub(crate) fn extent(dtype: DType, shape: &[usize], strides: &[isize]) -> Range<isize> {
    if shape.contains(&0) {
        return 0..0;
    }
    let size = dtype.size() as isize;
    shape.iter().zip(strides).fold(0..size, |bytes, (&n, &stride)| {
        let step = ((n - 1) as isize).wrapping_mul(stride).wrapping_mul(size);
        bytes.start.wrapping_add(step.min(0))..bytes.end.wrapping_add(step.max(0))
    })
}

/// The shape to which `a` and `b` both broadcast, if there is one.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Dims> {
    let rank = a.len().max(b.len());
    let size = |shape: &[usize], dim: usize| (dim + shape.len()).checked_sub(rank).map_or(1, |dim| shape[dim]);
    let merge = |dim| match (size(a, dim), size(b, dim)) {
        (1, size) | (size, 1) => Some(size),
        (a, b) => (a == b).then_some(a),
    };
    (0..rank).map(merge).collect()
}

/// `value` as a position among `size`, where a negative one counts from the end. Errors call it `name`.
pub fn wrap_dim(name: &str, value: i64, size: usize) -> Result<usize> {
    let size = size as i64;
    match size {
        _ if (-size..size).contains(&value) => Ok(value.rem_euclid(size) as usize),
        0 => Err(Error::invalid(name, format!("is {value}, but there is nothing to choose from: the size is 0"))),
        _ => Err(Error::invalid(name, format!("must be from {} to {}, got {value}", -size, size - 1))),
    }
}
