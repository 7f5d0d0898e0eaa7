//! What a node of an expression can do. `gemcut_plugin.h` says what each means.

use gemcut_abi::*;
use gemcut_runtime::DType::{self, Bool, F32, F64, I64};

/// The dtypes that an instruction takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Domain {
    Any,
    /// Numbers, of which it makes a bool.
    Comparison,
    Bits,
    Numbers,
    Integers,
    Floats,
}

impl Domain {
    pub(crate) fn admits(self, dtype: DType) -> bool {
        match self {
            Self::Any => true,
            Self::Comparison | Self::Numbers => matches!(dtype, F64 | F32 | I64),
            Self::Bits => matches!(dtype, Bool | I64),
            Self::Integers => dtype == I64,
            Self::Floats => matches!(dtype, F64 | F32),
        }
    }
}

macro_rules! instructions {
    ($($variant:ident $name:ident $code:ident $arity:literal $domain:ident;)*) => {
        /// What a [`Node`](crate::Node) computes. A later Gemcut may add more, so decline those that you do not know.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        #[repr(i64)]
        #[allow(missing_docs)]
        pub enum Instruction {
            $($variant = $code,)*
        }

        impl Instruction {
            /// Every instruction.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn facts(self) -> (&'static str, usize, Domain) {
                match self {
                    $(Self::$variant => (stringify!($name), $arity, Domain::$domain),)*
                }
            }
        }
    };
}

instructions! {
    Operand operand GEMCUT_NODE_OPERAND 0 Any;
    Constant constant GEMCUT_NODE_CONSTANT 0 Any;
    Cast cast GEMCUT_NODE_CAST 1 Any;
    Select select GEMCUT_NODE_SELECT 3 Any;
    Equal equal GEMCUT_NODE_EQUAL 2 Comparison;
    Less less GEMCUT_NODE_LESS 2 Comparison;
    LessEqual less_equal GEMCUT_NODE_LESS_EQUAL 2 Comparison;
    And and GEMCUT_NODE_AND 2 Bits;
    Or or GEMCUT_NODE_OR 2 Bits;
    Xor xor GEMCUT_NODE_XOR 2 Bits;
    Add add GEMCUT_NODE_ADD 2 Numbers;
    Subtract subtract GEMCUT_NODE_SUBTRACT 2 Numbers;
    Multiply multiply GEMCUT_NODE_MULTIPLY 2 Numbers;
    Divide divide GEMCUT_NODE_DIVIDE 2 Numbers;
    Fmod fmod GEMCUT_NODE_FMOD 2 Numbers;
    Negate negate GEMCUT_NODE_NEGATE 1 Numbers;
    Pow pow GEMCUT_NODE_POW 2 Numbers;
    ShiftLeft shift_left GEMCUT_NODE_SHIFT_LEFT 2 Integers;
    ShiftRight shift_right GEMCUT_NODE_SHIFT_RIGHT 2 Integers;
    Gcd gcd GEMCUT_NODE_GCD 2 Integers;
    Fma fma GEMCUT_NODE_FMA 3 Floats;
    Copysign copysign GEMCUT_NODE_COPYSIGN 2 Floats;
    Hypot hypot GEMCUT_NODE_HYPOT 2 Floats;
    Atan2 atan2 GEMCUT_NODE_ATAN2 2 Floats;
    Abs abs GEMCUT_NODE_ABS 1 Floats;
    Sqrt sqrt GEMCUT_NODE_SQRT 1 Floats;
    Floor floor GEMCUT_NODE_FLOOR 1 Floats;
    Ceil ceil GEMCUT_NODE_CEIL 1 Floats;
    Trunc trunc GEMCUT_NODE_TRUNC 1 Floats;
    Rint rint GEMCUT_NODE_RINT 1 Floats;
    Exp exp GEMCUT_NODE_EXP 1 Floats;
    Exp2 exp2 GEMCUT_NODE_EXP2 1 Floats;
    Expm1 expm1 GEMCUT_NODE_EXPM1 1 Floats;
    Log log GEMCUT_NODE_LOG 1 Floats;
    Log2 log2 GEMCUT_NODE_LOG2 1 Floats;
    Log10 log10 GEMCUT_NODE_LOG10 1 Floats;
    Log1p log1p GEMCUT_NODE_LOG1P 1 Floats;
    Sin sin GEMCUT_NODE_SIN 1 Floats;
    Cos cos GEMCUT_NODE_COS 1 Floats;
    Tan tan GEMCUT_NODE_TAN 1 Floats;
    Asin asin GEMCUT_NODE_ASIN 1 Floats;
    Acos acos GEMCUT_NODE_ACOS 1 Floats;
    Atan atan GEMCUT_NODE_ATAN 1 Floats;
    Sinh sinh GEMCUT_NODE_SINH 1 Floats;
    Cosh cosh GEMCUT_NODE_COSH 1 Floats;
    Tanh tanh GEMCUT_NODE_TANH 1 Floats;
    Asinh asinh GEMCUT_NODE_ASINH 1 Floats;
    Acosh acosh GEMCUT_NODE_ACOSH 1 Floats;
    Atanh atanh GEMCUT_NODE_ATANH 1 Floats;
    Erf erf GEMCUT_NODE_ERF 1 Floats;
    Erfc erfc GEMCUT_NODE_ERFC 1 Floats;
    Lgamma lgamma GEMCUT_NODE_LGAMMA 1 Floats;
    Digamma digamma GEMCUT_NODE_DIGAMMA 1 Floats;
    Zeta zeta GEMCUT_NODE_ZETA 2 Floats;
    Erfcx erfcx GEMCUT_NODE_ERFCX 1 Floats;
    ErfInverse erf_inverse GEMCUT_NODE_ERF_INVERSE 2 Floats;
    ScaledBesselI scaled_bessel_i GEMCUT_NODE_SCALED_BESSEL_I 2 Floats;
}

impl Instruction {
    /// Its name as a function of formulas.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// How many earlier nodes it reads.
    pub fn arity(self) -> usize {
        self.facts().1
    }

    /// Whether it is arithmetic on floats, when its value has `dtype`.
    pub fn rounds(self, dtype: DType) -> bool {
        dtype.is_float() && self.domain() != Domain::Any
    }

    pub(crate) fn domain(self) -> Domain {
        self.facts().2
    }
}
