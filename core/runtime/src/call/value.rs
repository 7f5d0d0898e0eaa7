//! The arguments of a call, as a host passes them.

use gemcut_abi::GemcutGenerator;

use crate::device::handle::Device;
use crate::types::dtype::{DType, Scalar};

/// A tensor in memory that the caller owns. Making one touches no memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct View<'a> {
    /// Where the memory is.
    pub device: Device,
    /// The address of the element whose indices are all zero.
    pub data: *mut u8,
    /// The type of its elements.
    pub dtype: DType,
    /// Its size in each dimension.
    pub shape: &'a [usize],
    /// The elements between neighbours in each dimension; they may be zero or negative.
    pub strides: &'a [isize],
}

// SAFETY: a view is a description. Only `Plan::run`, which is unsafe, follows the pointer.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// Describes a tensor. It is checked when a call is planned.
    pub fn new(device: Device, data: *mut u8, dtype: DType, shape: &'a [usize], strides: &'a [isize]) -> Self {
        Self { device, data, dtype, shape, strides }
    }
}

/// A place in the Philox4x32-10 random stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Philox(pub(crate) GemcutGenerator);

impl Philox {
    /// The stream of `seed`, from counter `offset`.
    pub fn new(seed: u64, offset: u64) -> Self {
        Self(GemcutGenerator { seed, offset, seed_address: 0, offset_address: 0 })
    }

    /// For graph capture: when the kernel runs, it reads its seed and an offset from device memory, and adds `offset`.
    pub fn on_device(seed_address: *const u64, offset_address: *const u64, offset: u64) -> Self {
        Self(GemcutGenerator {
            seed: 0,
            offset,
            seed_address: seed_address as u64,
            offset_address: offset_address as u64,
        })
    }

    /// The seed, the offset, and the device addresses of another seed and of more offset, or 0 for each.
    pub fn words(self) -> [u64; 4] {
        [self.0.seed, self.0.offset, self.0.seed_address, self.0.offset_address]
    }

    /// The seed and the offset.
    ///
    /// # Safety
    /// If this came from [`Philox::on_device`], the host must be able to read both addresses.
    pub unsafe fn resolve(self) -> (u64, u64) {
        let GemcutGenerator { seed, offset, seed_address, offset_address } = self.0;
        if seed_address == 0 {
            return (seed, offset);
        }
        // SAFETY: the caller vouches for both addresses.
        unsafe { (*(seed_address as *const u64), offset.wrapping_add(*(offset_address as *const u64))) }
    }
}

/// One argument of an op.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// Left out, so that its default applies.
    None,
    /// A tensor.
    Tensor(View<'a>),
    /// An integer. It also serves where a float is wanted.
    Int(i64),
    /// A float.
    Float(f64),
    /// A truth value. It also serves where a number is wanted.
    Bool(bool),
    /// A list of integers, such as a size.
    Ints(&'a [i64]),
    /// A dtype.
    DType(DType),
    /// The state of a random generator.
    Generator(Philox),
}

impl Value<'_> {
    /// The number that it is, with the dtype that stands for its kind: bool, i64 or f64.
    #[doc(hidden)]
    #[inline]
    pub fn number(&self) -> Option<(Scalar, DType)> {
        match *self {
            Self::Bool(value) => Some((Scalar::Int(value.into()), DType::Bool)),
            Self::Int(value) => Some((Scalar::Int(value), DType::I64)),
            Self::Float(value) => Some((Scalar::Float(value), DType::F64)),
            _ => None,
        }
    }
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Self::None => "nothing",
            Self::Tensor(_) => "a tensor",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Bool(_) => "true or false",
            Self::Ints(_) => "a list of integers",
            Self::DType(_) => "a dtype",
            Self::Generator(_) => "a generator",
        }
    }
}

macro_rules! conversions {
    ($($type:ty => $variant:ident,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

conversions! {
    i64 => Int,
    f64 => Float,
    bool => Bool,
    DType => DType,
    &'a [i64] => Ints,
}

impl<'a, const N: usize> From<&'a [i64; N]> for Value<'a> {
    fn from(values: &'a [i64; N]) -> Self {
        Self::Ints(values)
    }
}
