//! Every reduction, as one of the few methods that the kernels know.

/// What is done to an element before it is combined. As in `fold.cuh`, like the next two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Transform {
    Same,
    NanToZero,
    Magnitude,
    Square,
    /// Its magnitude to the power of `ord`.
    Power,
}

/// How two values become one. NaN wins over any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Combine {
    Add,
    Multiply,
    Larger,
    Smaller,
}

/// What is done to the combined value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Finish {
    Same,
    Divide,
    SquareRoot,
    /// To the power of `1 / ord`.
    Root,
}

/// What a kernel keeps of the elements that it has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Method {
    /// One value.
    Fold(Transform, Combine, Finish),
    /// The first extreme and its position. With one output, that is the position.
    Position { largest: bool },
    /// The smallest and the largest.
    Range,
    /// The count, the mean and the squared deviations. A second output is the mean.
    Moments { root: bool },
    /// The largest, and the sum of exponentials relative to it.
    LogSumExp,
}

/// What an op takes beyond `input`, `dim` and `keepdim`, and the dtype that it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Takes `dtype`. Without it, integers give i64.
    Total,
    /// Takes `dtype`, and gives floats.
    Average,
    /// Gives one of the elements, so there must be one.
    Choice,
    /// Sees whether elements are non-zero. Gives bool, but u8 for u8.
    Truth,
    /// Sees whether elements are non-zero. Gives i64.
    Count,
    /// Takes floats and `correction`.
    Variance,
    /// Takes floats, `ord` and `dtype`. The method depends on `ord`.
    Norm,
    /// Integers give f32.
    Float,
}

pub(super) struct Entry {
    pub name: &'static str,
    pub kind: Kind,
    pub method: Method,
    pub outputs: &'static [&'static str],
    pub summary: &'static str,
}

const fn entry(name: &'static str, kind: Kind, method: Method, summary: &'static str) -> Entry {
    Entry { name, kind, method, outputs: &["out"], summary }
}

impl Entry {
    const fn gives(self, outputs: &'static [&'static str; 2]) -> Self {
        Self { outputs, ..self }
    }
}

pub(super) const fn fold(combine: Combine) -> Method {
    Method::Fold(Transform::Same, combine, Finish::Same)
}

pub(super) static ENTRIES: &[Entry] = {
    use {Combine::*, Kind::*, Method::*};
    &[
        entry("sum", Total, fold(Add), "The sum"),
        entry("nansum", Total, Fold(Transform::NanToZero, Add, Finish::Same), "The sum of what is not NaN"),
        entry("prod", Total, fold(Multiply), "The product"),
        entry("mean", Average, Fold(Transform::Same, Add, Finish::Divide), "The mean"),
        entry("amax", Choice, fold(Larger), "The largest element"),
        entry("amin", Choice, fold(Smaller), "The smallest element"),
        entry("aminmax", Choice, Range, "The smallest and the largest element").gives(&["min", "max"]),
        entry("argmax", Choice, Position { largest: true }, "The index of the first largest element"),
        entry("argmin", Choice, Position { largest: false }, "The index of the first smallest element"),
        entry("max", Choice, Position { largest: true }, "amax and argmax").gives(&["values", "indices"]),
        entry("min", Choice, Position { largest: false }, "amin and argmin").gives(&["values", "indices"]),
        entry("any", Truth, fold(Larger), "Whether any element is non-zero"),
        entry("all", Truth, fold(Smaller), "Whether every element is non-zero"),
        entry("count_nonzero", Count, fold(Add), "How many elements are non-zero"),
        entry("var", Variance, Moments { root: false }, "The variance"),
        entry("std", Variance, Moments { root: true }, "The standard deviation"),
        entry("var_mean", Variance, Moments { root: false }, "var and mean").gives(&["var", "mean"]),
        entry("std_mean", Variance, Moments { root: true }, "std and mean").gives(&["std", "mean"]),
        entry("vector_norm", Norm, Fold(Transform::Power, Add, Finish::Root), "The norm of order ord"),
        entry("logsumexp", Float, LogSumExp, "The logarithm of the sum of the exponentials"),
    ]
};
