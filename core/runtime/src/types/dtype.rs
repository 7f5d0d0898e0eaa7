//! Element types, and the conversions between them.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};

use crate::types::error::{Error, Result};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    F64,
    F32,
    F16,
    BF16,
    I64,
    I32,
    I16,
    I8,
    U8,
    Bool,
}

/// Evaluates `$body` with `$T` as the Rust type that stores `$dtype`.
#[macro_export]
#[doc(hidden)]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $T, $body, F64 f64, F32 f32, F16 $crate::f16, BF16 $crate::bf16,
            I64 i64, I32 i32, I16 i16, I8 i8, U8 u8)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$name => { type $T = $type; $body })*
            _ => { type $T = bool; $body }
        }
    };
}

pub(crate) use with_element;

impl DType {
    /// Every dtype.
    pub const ALL: &'static [Self] =
        &[Self::F64, Self::F32, Self::F16, Self::BF16, Self::I64, Self::I32, Self::I16, Self::I8, Self::U8, Self::Bool];
    /// The floating-point dtypes.
    pub const FLOATS: &'static [Self] = &[Self::F64, Self::F32, Self::F16, Self::BF16];

    /// Its name in commands, YAML and kernels.
    pub const fn name(self) -> &'static str {
        ["f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8", "u8", "bool"][self as usize]
    }

    /// The bytes in one element.
    pub const fn size(self) -> usize {
        with_element!(self, T => size_of::<T>())
    }

    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::BF16)
    }

    /// The type in which arithmetic on this type is done.
    pub const fn accumulator(self) -> Self {
        match self {
            Self::F16 | Self::BF16 => Self::F32,
            other => other,
        }
    }

    /// The narrowest type for values of both, by PyTorch's rules.
    pub fn promote(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::F16, Self::BF16) => Self::F32,
            (Self::I8, Self::U8) => Self::I16,
            (larger, _) => larger,
        }
    }

    /// The gap between 1 and the next value; 0 for a type that is exact.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::F64 => f64::EPSILON,
            Self::F32 => f32::EPSILON.into(),
            Self::F16 => f16::EPSILON.into(),
            Self::BF16 => bf16::EPSILON.into(),
            _ => 0.0,
        }
    }

    /// The smallest positive value of a float, which is also the gap between its subnormals; 0 for a type that is exact.
    pub fn smallest_subnormal(self) -> f64 {
        match self {
            Self::F64 => f64::from_bits(1),
            Self::F32 => f32::from_bits(1).into(),
            Self::F16 => f16::from_bits(1).into(),
            Self::BF16 => bf16::from_bits(1).into(),
            _ => 0.0,
        }
    }

    /// `value` as this type holds it.
    pub fn round(self, value: Scalar) -> Scalar {
        with_element!(self, T => T::from_scalar(value).to_scalar())
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    /// Reads our names, and PyTorch's and NumPy's.
    fn from_str(text: &str) -> Result<Self> {
        let short = text.replacen("float", "f", 1).replacen("uint", "u", 1).replacen("int", "i", 1);
        Self::ALL.iter().copied().find(|dtype| dtype.name() == short).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|dtype| dtype.name()).collect();
            Error::invalid("dtype", format!("must be one of {}, got {text:?}", names.join(", ")))
        })
    }
}

/// One element of any dtype, held without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// An integer, or a bool as 0 or 1.
    Int(i64),
    /// A floating-point number.
    Float(f64),
}

impl Scalar {
    /// The dtype that holds any value of its kind: i64 or f64.
    pub fn dtype(self) -> DType {
        if matches!(self, Self::Int(_)) { DType::I64 } else { DType::F64 }
    }

    /// The nearest f64.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that a tensor can hold.
pub trait Element: sealed::Sealed + Copy + Default + Send + Sync + 'static {
    /// Its dtype.
    const DTYPE: DType;

    /// The same value.
    fn to_scalar(self) -> Scalar;

    /// Converts as PyTorch does on a GPU. Integers wrap. A float is truncated towards zero and saturates in i32, or in
    /// i64 on its way to i64 or u8.
    fn from_scalar(value: Scalar) -> Self;

    /// Reads an element that foreign code may have written, so that any non-zero byte is `true`.
    ///
    /// # Safety
    /// `at` must be readable for the size of `Self`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn read(at: *const u8) -> Self {
        // SAFETY: the caller vouches for the memory, and every bit pattern is a value of every type but bool.
        unsafe {
            match Self::DTYPE {
                DType::Bool => Self::from_scalar(Scalar::Int(at.read().into())),
                _ => at.cast::<Self>().read_unaligned(),
            }
        }
    }
}

macro_rules! elements {
    ($($type:ty, $dtype:ident, $kind:ident, $from_int:expr, $from_float:expr;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                Scalar::$kind(self.into())
            }

            #[inline(always)]
            fn from_scalar(value: Scalar) -> Self {
                match value {
                    Scalar::Int(value) => $from_int(value),
                    Scalar::Float(value) => $from_float(value),
                }
            }
        }
    )*};
}

// The half types round through f32, as PyTorch and the GPU kernels do.
elements! {
    f64, F64, Float, |v| v as f64, |v| v;
    f32, F32, Float, |v| v as f32, |v| v as f32;
    f16, F16, Float, |v| f16::from_f32(v as f32), |v| f16::from_f32(v as f32);
    bf16, BF16, Float, |v| bf16::from_f32(v as f32), |v| bf16::from_f32(v as f32);
    i64, I64, Int, |v| v, |v| v as i64;
    i32, I32, Int, |v| v as i32, |v| v as i32;
    i16, I16, Int, |v| v as i16, |v| v as i32 as i16;
    i8, I8, Int, |v| v as i8, |v| v as i32 as i8;
    u8, U8, Int, |v| v as u8, |v| v as i64 as u8;
    bool, Bool, Int, |v| v != 0, |v| v != 0.0;
}
