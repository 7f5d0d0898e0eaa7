//! Each formula's loop over contiguous values, in f32, f64 and i64.

use std::collections::HashMap;
use std::num::Wrapping;
use std::sync::LazyLock;

use fearless_simd::dispatch;
use gemcut_expression::math_integer::Integer;
use gemcut_ops::pointwise::{Entry, Formulas, visit};
use gemcut_runtime::DType;

use super::tiles::MAX_OPERANDS;
use crate::simd::LEVEL;

/// Takes the operands' addresses, the results', and how many there are.
pub(crate) type Loop = Box<dyn Fn(&[*mut u8; MAX_OPERANDS], *mut u8, usize) + Send + Sync>;

struct Loops(HashMap<(&'static str, DType), Loop>);

/// # Safety
/// Each of the first `N` addresses holds `count` values, and `to` has room for as many, apart from them.
#[inline(always)]
unsafe fn apply<T: Copy, const N: usize>(
    formula: impl Fn([T; N]) -> T,
    from: &[*mut u8; MAX_OPERANDS],
    to: *mut u8,
    count: usize,
) {
    let from: [*const T; N] = std::array::from_fn(|operand| from[operand].cast_const().cast());
    for i in 0..count {
        // SAFETY: passed on from the caller.
        unsafe {
            let mut operands = [*from[0].add(i); N];
            for operand in 1..N {
                operands[operand] = *from[operand].add(i);
            }
            to.cast::<T>().add(i).write(formula(operands));
        }
    }
}

// SAFETY: for each block here, `Work::strip` and `evaluate` are the only callers, and pass what `apply` needs.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Formulas for Loops {
    fn float<const N: usize>(
        &mut self,
        entry: &Entry,
        in_f64: impl Fn([f64; N]) -> f64 + Copy + Send + Sync + 'static,
        in_f32: impl Fn([f32; N]) -> f32 + Copy + Send + Sync + 'static,
    ) {
        self.0.insert(
            (entry.name, DType::F64),
            Box::new(move |from, to, count| unsafe { apply(in_f64, from, to, count) }),
        );
        let vectorised: Loop =
            Box::new(move |from, to, count| dispatch!(*LEVEL, _ => unsafe { apply(in_f32, from, to, count) }));
        self.0.insert((entry.name, DType::F32), vectorised);
    }

    fn integer<const N: usize>(
        &mut self,
        entry: &Entry,
        integer: impl Fn([Integer; N]) -> Integer + Copy + Send + Sync + 'static,
    ) {
        const _: () = assert!(size_of::<Wrapping<i64>>() == size_of::<i64>());
        self.0.insert(
            (entry.name, DType::I64),
            Box::new(move |from, to, count| unsafe { apply(integer, from, to, count) }),
        );
    }
}

static LOOPS: LazyLock<Loops> = LazyLock::new(|| {
    let mut loops = Loops(HashMap::new());
    visit(&mut loops);
    loops
});

pub(crate) fn find(op: &str, dtype: DType) -> Option<&'static Loop> {
    LOOPS.0.iter().find(|(key, _)| **key == (op, dtype)).map(|found| found.1)
}
