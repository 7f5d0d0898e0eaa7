//! The instructions of the op `evaluate`.

/// Since 1.4. The argument `expression` of the op `evaluate` has so many integers for each node: its instruction, its
/// dtype, and a, b and c, which number earlier nodes unless the instruction says otherwise. The last node is the result.
pub const GEMCUT_NODE_LENGTH: usize = 5;
/// The operand numbered a, converted to the dtype.
pub const GEMCUT_NODE_OPERAND: i64 = 0;
/// The number a, converted to the dtype. For a float dtype, a holds the bits of a double.
pub const GEMCUT_NODE_CONSTANT: i64 = 1;
/// Node a, converted to the dtype as by the op `clone`.
pub const GEMCUT_NODE_CAST: i64 = 2;
/// Node b if the bool node a is true, and else node c. It keeps their bits.
pub const GEMCUT_NODE_SELECT: i64 = 3;
/// These three compare two nodes of f64, f32 or i64, and give a bool.
pub const GEMCUT_NODE_EQUAL: i64 = 4;
pub const GEMCUT_NODE_LESS: i64 = 5;
pub const GEMCUT_NODE_LESS_EQUAL: i64 = 6;
/// The rest take nodes of their own dtype. These three are for bool and i64.
pub const GEMCUT_NODE_AND: i64 = 7;
pub const GEMCUT_NODE_OR: i64 = 8;
pub const GEMCUT_NODE_XOR: i64 = 9;
/// These six are for f64, f32 and i64. Integers wrap, a quotient is truncated, and dividing by zero gives 0.
pub const GEMCUT_NODE_ADD: i64 = 10;
pub const GEMCUT_NODE_SUBTRACT: i64 = 11;
pub const GEMCUT_NODE_MULTIPLY: i64 = 12;
pub const GEMCUT_NODE_DIVIDE: i64 = 13;
pub const GEMCUT_NODE_FMOD: i64 = 14;
pub const GEMCUT_NODE_NEGATE: i64 = 15;
/// For the same types. An integer to a negative power is 0, unless it is 1 or -1.
pub const GEMCUT_NODE_POW: i64 = 16;
/// These three are for i64. A shift by a negative count, or by 64 or more, moves every bit out.
pub const GEMCUT_NODE_SHIFT_LEFT: i64 = 17;
pub const GEMCUT_NODE_SHIFT_RIGHT: i64 = 18;
pub const GEMCUT_NODE_GCD: i64 = 19;
/// The rest are for f64 and f32. From here to LGAMMA they are as in C.
pub const GEMCUT_NODE_FMA: i64 = 20;
pub const GEMCUT_NODE_COPYSIGN: i64 = 21;
pub const GEMCUT_NODE_HYPOT: i64 = 22;
pub const GEMCUT_NODE_ATAN2: i64 = 23;
pub const GEMCUT_NODE_ABS: i64 = 24;
pub const GEMCUT_NODE_SQRT: i64 = 25;
pub const GEMCUT_NODE_FLOOR: i64 = 26;
pub const GEMCUT_NODE_CEIL: i64 = 27;
pub const GEMCUT_NODE_TRUNC: i64 = 28;
pub const GEMCUT_NODE_RINT: i64 = 29;
pub const GEMCUT_NODE_EXP: i64 = 30;
pub const GEMCUT_NODE_EXP2: i64 = 31;
pub const GEMCUT_NODE_EXPM1: i64 = 32;
pub const GEMCUT_NODE_LOG: i64 = 33;
pub const GEMCUT_NODE_LOG2: i64 = 34;
pub const GEMCUT_NODE_LOG10: i64 = 35;
pub const GEMCUT_NODE_LOG1P: i64 = 36;
pub const GEMCUT_NODE_SIN: i64 = 37;
pub const GEMCUT_NODE_COS: i64 = 38;
pub const GEMCUT_NODE_TAN: i64 = 39;
pub const GEMCUT_NODE_ASIN: i64 = 40;
pub const GEMCUT_NODE_ACOS: i64 = 41;
pub const GEMCUT_NODE_ATAN: i64 = 42;
pub const GEMCUT_NODE_SINH: i64 = 43;
pub const GEMCUT_NODE_COSH: i64 = 44;
pub const GEMCUT_NODE_TANH: i64 = 45;
pub const GEMCUT_NODE_ASINH: i64 = 46;
pub const GEMCUT_NODE_ACOSH: i64 = 47;
pub const GEMCUT_NODE_ATANH: i64 = 48;
pub const GEMCUT_NODE_ERF: i64 = 49;
pub const GEMCUT_NODE_ERFC: i64 = 50;
pub const GEMCUT_NODE_LGAMMA: i64 = 51;
/// Only the special functions use the last five, so a chip loses little by declining them.
pub const GEMCUT_NODE_DIGAMMA: i64 = 52;
/// Hurwitz's.
pub const GEMCUT_NODE_ZETA: i64 = 53;
/// exp(a * a) * erfc(a).
pub const GEMCUT_NODE_ERFCX: i64 = 54;
/// Of a, where b is 1 - |a| to full precision.
pub const GEMCUT_NODE_ERF_INVERSE: i64 = 55;
/// exp(-|b|) times the modified Bessel function of b, of the order a, which is 0 or 1.
pub const GEMCUT_NODE_SCALED_BESSEL_I: i64 = 56;
