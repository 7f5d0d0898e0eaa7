//! Evaluates an expression on the host, a node at a time over a strip of elements.

use std::num::Wrapping;

use gemcut_runtime::{DType, Element, Scalar, with_element};

use crate::expression::{Expression, Node};
use crate::instruction::Instruction::*;
use crate::{math_f32, math_f64, math_integer};

/// An element of any dtype, in the first of these bytes. The others are 0.
pub type Bits = [u8; 8];

#[inline(always)]
fn pack<T: Element>(value: T) -> Bits {
    let mut bits = Bits::default();
    // SAFETY: no element is larger.
    unsafe { bits.as_mut_ptr().cast::<T>().write_unaligned(value) };
    bits
}

#[inline(always)]
fn unpack<T: Element>(bits: &Bits) -> T {
    // SAFETY: no element is larger.
    unsafe { T::read(bits.as_ptr()) }
}

/// `value`, converted to `dtype`.
#[inline(always)]
pub fn to_bits(dtype: DType, value: Scalar) -> Bits {
    with_element!(dtype, T => pack(T::from_scalar(value)))
}

/// The value of an element of `dtype`.
#[inline(always)]
pub fn from_bits(dtype: DType, bits: Bits) -> Scalar {
    with_element!(dtype, T => unpack::<T>(&bits).to_scalar())
}

fn convert(from: DType, to: DType, values: &mut [Bits]) {
    if from != to || from == DType::Bool {
        values.iter_mut().for_each(|value| *value = to_bits(to, from_bits(from, *value)));
    }
}

/// The value of each node of an expression, for some elements.
pub struct Strips<'a> {
    nodes: &'a [Node],
    values: Vec<Vec<Bits>>,
}

impl<'a> Strips<'a> {
    /// With no elements yet.
    pub fn new(expression: &'a Expression) -> Self {
        Self { nodes: expression.nodes(), values: vec![Vec::new(); expression.nodes().len()] }
    }

    /// The results for `count` elements. `load` fills a strip with those of an operand, and gives their dtype.
    pub fn evaluate(&mut self, count: usize, mut load: impl FnMut(usize, &mut [Bits]) -> DType) -> &[Bits] {
        for (position, node) in self.nodes.iter().enumerate() {
            let (earlier, rest) = self.values.split_at_mut(position);
            let out = &mut rest[0];
            out.resize(count, Bits::default());
            if let Some(operand) = node.operand() {
                convert(load(operand, out), node.dtype, out);
            } else if let Some(value) = node.constant() {
                out.fill(to_bits(node.dtype, value));
            } else {
                let inputs = [0, 1, 2].map(|i| node.fields[i.min(node.instruction.arity() - 1)] as usize);
                apply(node, self.nodes[inputs[0]].dtype, inputs.map(|input| &earlier[input][..]), out);
            }
        }
        self.of(self.nodes.len() - 1)
    }

    /// The latest values of a node.
    pub fn of(&self, node: usize) -> &[Bits] {
        &self.values[node]
    }
}

#[inline(always)]
fn each<T: Element, R: Element>([a, b, c]: [&[Bits]; 3], out: &mut [Bits], function: impl Fn(T, T, T) -> R) {
    for (((out, a), b), c) in out.iter_mut().zip(a).zip(b).zip(c) {
        *out = pack(function(unpack(a), unpack(b), unpack(c)));
    }
}

/// `from` is the dtype of the first input.
fn apply(node: &Node, from: DType, inputs: [&[Bits]; 3], out: &mut [Bits]) {
    macro_rules! floats {
        ($T:ty, $math:ident) => {
            floats!($T, $math; Pow pow, Copysign copysign, Hypot hypot, Atan2 atan2, Zeta zeta, ErfInverse erf_inverse,
                ScaledBesselI scaled_bessel_i; Abs abs, Sqrt sqrt, Floor floor, Ceil ceil, Trunc trunc, Rint rint, Exp exp,
                Exp2 exp2, Expm1 expm1, Log log, Log2 log2, Log10 log10, Log1p log1p, Sin sin, Cos cos, Tan tan, Asin asin,
                Acos acos, Atan atan, Sinh sinh, Cosh cosh, Tanh tanh, Asinh asinh, Acosh acosh, Atanh atanh, Erf erf,
                Erfc erfc, Lgamma lgamma, Digamma digamma, Erfcx erfcx)
        };
        ($T:ty, $math:ident; $($Binary:ident $binary:ident),*; $($Unary:ident $unary:ident),*) => {
            match node.instruction {
                Add => each(inputs, out, |a: $T, b, _| a + b),
                Subtract => each(inputs, out, |a: $T, b, _| a - b),
                Multiply => each(inputs, out, |a: $T, b, _| a * b),
                Divide => each(inputs, out, |a: $T, b, _| a / b),
                Fmod => each(inputs, out, |a: $T, b, _| a % b),
                Negate => each(inputs, out, |a: $T, _, _| -a),
                Fma => each(inputs, out, <$T>::mul_add),
                $($Binary => each(inputs, out, |a, b, _| $math::$binary(a, b)),)*
                $($Unary => each(inputs, out, |a, _, _| $math::$unary(a)),)*
                _ => compare::<$T>(node, inputs, out),
            }
        };
    }
    macro_rules! integers {
        ($($Binary:ident $function:expr),*) => {
            match node.instruction {
                Negate => each(inputs, out, |a: i64, _, _| a.wrapping_neg()),
                $($Binary => each(inputs, out, |a: i64, b, _| $function(Wrapping(a), Wrapping(b)).0),)*
                _ => compare::<i64>(node, inputs, out),
            }
        };
    }
    match (node.instruction, from) {
        (Cast, _) => {
            out.copy_from_slice(inputs[0]);
            convert(from, node.dtype, out);
        }
        (Select, _) => (0..out.len()).for_each(|i| out[i] = inputs[if unpack(&inputs[0][i]) { 1 } else { 2 }][i]),
        (_, DType::F64) => floats!(f64, math_f64),
        (_, DType::F32) => floats!(f32, math_f32),
        // A bool's bits are those of the integer 0 or 1.
        _ => {
            use std::ops::{Add as _, BitAnd, BitOr, BitXor, Mul, Sub};

            use math_integer::{Integer, divide_toward_zero, fmod, gcd, pow, shift_left, shift_right};
            integers!(And Integer::bitand, Or Integer::bitor, Xor Integer::bitxor, Add Integer::add, Subtract Integer::sub,
                Multiply Integer::mul, Divide divide_toward_zero, Fmod fmod, Pow pow, ShiftLeft shift_left,
                ShiftRight shift_right, Gcd gcd)
        }
    }
}

fn compare<T: Element + PartialOrd>(node: &Node, inputs: [&[Bits]; 3], out: &mut [Bits]) {
    match node.instruction {
        Equal => each(inputs, out, |a: T, b, _| a == b),
        Less => each(inputs, out, |a: T, b, _| a < b),
        LessEqual => each(inputs, out, |a: T, b, _| a <= b),
        other => unreachable!("{other:?} was checked not to take {}", T::DTYPE),
    }
}
