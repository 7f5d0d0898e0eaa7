//! Each instruction's loop. A function has that of the pointwise op which is nothing but a call of it.

use fearless_simd::dispatch;
use gemcut_expression::Instruction::*;
use gemcut_expression::{Node, math_f32, math_f64};
use gemcut_runtime::{DType, Element, Error, Result};

use crate::pointwise::{Loop, find_loop};
use crate::simd::LEVEL;

/// # Safety
/// Each of `from` holds `count` values, and `to` has room for as many, apart from them.
#[inline(always)]
unsafe fn apply<A: Element, T: Element, R>(
    function: impl Fn(A, T, T) -> R,
    from: [*mut u8; 3],
    to: *mut R,
    count: usize,
) {
    let (a, b, c) = (from[0].cast::<A>(), from[1].cast::<T>(), from[2].cast::<T>());
    for i in 0..count {
        // SAFETY: passed on from the caller.
        unsafe {
            to.add(i).write(function(A::read(a.add(i).cast()), T::read(b.add(i).cast()), T::read(c.add(i).cast())))
        };
    }
}

/// `function` of the values at the first three addresses, of which it may ignore some.
fn each<A: Element, T: Element, R: Element>(function: impl Fn(A, T, T) -> R + Copy + Send + Sync + 'static) -> Loop {
    Box::new(move |&[a, b, c, ..], to, count| {
        // SAFETY: `Work::run` is the only caller, and passes what `apply` needs.
        dispatch!(*LEVEL, _ => unsafe { apply(function, [a, b, c], to.cast(), count) })
    })
}

fn select<T: Element>() -> Loop {
    each(|condition: bool, a: T, b| if condition { a } else { b })
}

fn compare<T: Element + PartialOrd>(node: Node) -> Loop {
    match node.instruction {
        Equal => each(|a: T, b: T, _| a == b),
        Less => each(|a: T, b: T, _| a < b),
        _ => each(|a: T, b: T, _| a <= b),
    }
}

/// For a node that computes, whose first input is of `from`. A cast has none.
pub(super) fn find(node: Node, from: DType) -> Result<Option<Loop>> {
    macro_rules! floats {
        ($function:expr) => {
            if from == DType::F32 { each::<f32, f32, f32>($function) } else { each::<f64, f64, f64>($function) }
        };
    }
    Ok(Some(match (node.instruction, from) {
        (Cast, _) => return Ok(None),
        (Select, _) => match node.dtype.size() {
            1 => select::<u8>(),
            2 => select::<i16>(),
            4 => select::<i32>(),
            _ => select::<i64>(),
        },
        (Equal | Less | LessEqual, DType::F32) => compare::<f32>(node),
        (Equal | Less | LessEqual, DType::F64) => compare::<f64>(node),
        (Equal | Less | LessEqual, _) => compare::<i64>(node),
        (And, DType::Bool) => each(|a: bool, b: bool, _| a & b),
        (Or, DType::Bool) => each(|a: bool, b: bool, _| a | b),
        (Xor, DType::Bool) => each(|a: bool, b: bool, _| a ^ b),
        (Add, DType::I64) => each(|a: i64, b: i64, _| a.wrapping_add(b)),
        (Subtract, DType::I64) => each(|a: i64, b: i64, _| a.wrapping_sub(b)),
        (Add, _) => floats!(|a, b, _| a + b),
        (Subtract, _) => floats!(|a, b, _| a - b),
        (Fma, _) => floats!(|a, b, c| a.mul_add(b, c)),
        (ErfInverse, DType::F32) => each(|a, b, _| math_f32::erf_inverse(a, b)),
        (ErfInverse, _) => each(|a, b, _| math_f64::erf_inverse(a, b)),
        (ScaledBesselI, DType::F32) => each(|a, b, _| math_f32::scaled_bessel_i(a, b)),
        (ScaledBesselI, _) => each(|a, b, _| math_f64::scaled_bessel_i(a, b)),
        _ => return of_op(node, from).map(Some),
    }))
}

fn of_op(node: Node, dtype: DType) -> Result<Loop> {
    let name = node.instruction.name();
    let op = match node.instruction {
        Multiply => "mul".into(),
        Divide => if dtype.is_float() { "div" } else { "div_trunc" }.into(),
        Negate => "neg".into(),
        Rint => "round".into(),
        And | Or | Xor => format!("bitwise_{name}"),
        ShiftLeft => "bitwise_left_shift".into(),
        ShiftRight => "bitwise_right_shift".into(),
        Zeta | Erfcx => format!("special_{name}"),
        _ => name.to_owned(),
    };
    let found = find_loop(&op, dtype).ok_or_else(|| Error::unsupported(format!("it has no loop for {name}")))?;
    Ok(Box::new(move |from, to, count| found(from, to, count)))
}
