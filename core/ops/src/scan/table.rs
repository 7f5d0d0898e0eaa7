//! Every scan, and its arithmetic.

/// How a scan combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scan {
    Sum,
    Product,
    LogSumExp,
}

pub(super) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    /// In C++, of `a` and `b`.
    pub formula: &'static str,
    pub identity: &'static str,
}

impl Scan {
    pub(super) const ALL: [Self; 3] = [Self::Sum, Self::Product, Self::LogSumExp];

    pub(super) fn entry(self) -> Entry {
        let (name, summary, formula, identity) = match self {
            Self::Sum => ("cumsum", "The running sum along dim", "a + b", "0"),
            Self::Product => ("cumprod", "The running product along dim", "a * b", "1"),
            Self::LogSumExp => {
                ("logcumsumexp", "The log of the running sum of exp(input) along dim", "add_logs(a, b)", "LOG_OF_ZERO")
            }
        };
        Entry { name, summary, formula, identity }
    }

    /// The total of no values.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::LogSumExp => f64::NEG_INFINITY,
        }
    }

    /// Combines floats.
    #[inline(always)]
    pub fn combine_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Sum => a + b,
            Self::Product => a * b,
            Self::LogSumExp if a == b => a + std::f64::consts::LN_2,
            Self::LogSumExp => a.max(b) + (-(a - b).abs()).exp().ln_1p(),
        }
    }

    /// Combines integers, which wrap.
    #[inline(always)]
    pub fn combine_integers(self, a: i64, b: i64) -> i64 {
        if self == Self::Product { a.wrapping_mul(b) } else { a.wrapping_add(b) }
    }
}
