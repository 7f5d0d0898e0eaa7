//! Turns the bits of a value into a key, and a key and an index into one integer that sorts as the pair should.

use gemcut_runtime::{DType, Element};

/// How the values of a call are ordered.
#[derive(Clone, Copy)]
pub(super) struct Order {
    /// The bits of infinity, for a float.
    infinity: Option<i64>,
    /// Whether all but zero are equal, as for bools.
    is_bool: bool,
    /// All ones to reverse the order.
    reversal: i64,
}

impl Order {
    pub(super) fn new(dtype: DType, descending: bool) -> Self {
        let infinity = match dtype {
            DType::F16 => Some(0x7c00),
            DType::BF16 => Some(0x7f80),
            DType::F32 => Some(0x7f80_0000),
            DType::F64 => Some(0x7ff0 << 48),
            _ => None,
        };
        Self { infinity, is_bool: dtype == DType::Bool, reversal: -i64::from(descending) }
    }
}

/// An integer that holds a value's bits, or its key.
pub(super) trait Word: Element + Ord {
    type Entry: Copy + Ord;

    /// The lowest key comes first. NaN is the largest value, and the zeros are equal.
    fn key(self, order: Order) -> Self;
    fn entry(self, index: usize) -> Self::Entry;
    fn parts(entry: Self::Entry) -> (Self, usize);
}

macro_rules! words {
    ($($word:ty, $entry:ty;)*) => {$(
        impl Word for $word {
            type Entry = $entry;

            #[inline(always)]
            fn key(self, order: Order) -> Self {
                let size = self & Self::MAX;
                let key = match order.infinity {
                    None if size_of::<Self>() == 1 && order.is_bool => self.min(1),
                    None => self,
                    Some(infinity) if size > infinity as Self => Self::MAX,
                    Some(_) if size != self => size.wrapping_neg(),
                    Some(_) => size,
                };
                key ^ order.reversal as Self
            }

            #[inline(always)]
            fn entry(self, index: usize) -> $entry {
                <$entry>::from(self) << 32 | index as $entry
            }

            #[inline(always)]
            fn parts(entry: $entry) -> (Self, usize) {
                ((entry >> 32) as Self, entry as u32 as usize)
            }
        }
    )*};
}

words! { u8, i64; i8, i64; i16, i64; i32, i64; i64, i128; }
