//! Every op of the family.

/// Which places of the input a position of the result reads, and what it makes of them. As in `windows.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Rule {
    Max,
    AdaptiveMax,
    Average,
    AdaptiveAverage,
    Nearest,
    NearestExact,
    Linear,
    Cubic,
    LinearAntialiased,
    CubicAntialiased,
    Reflect,
    Replicate,
}

impl Rule {
    /// Whether it takes the largest of a window.
    pub fn is_max(self) -> bool {
        matches!(self, Self::Max | Self::AdaptiveMax)
    }

    /// Whether a window is one place, whose bits are kept.
    pub fn moves(self) -> bool {
        matches!(self, Self::Nearest | Self::NearestExact | Self::Reflect | Self::Replicate)
    }
}

/// A gradient takes `grad_output`, and then the arguments of its op.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    pub rule: Rule,
    pub is_backward: bool,
}

macro_rules! table {
    ($($rule:ident $name:ident $summary:literal;)*) => {[$(
        Entry { name: stringify!($name), summary: $summary, rule: Rule::$rule, is_backward: false },
        Entry {
            name: concat!(stringify!($name), "_backward"),
            summary: concat!("The gradient of ", stringify!($name)),
            rule: Rule::$rule,
            is_backward: true,
        },
    )*]};
}

pub(super) fn entries() -> impl Iterator<Item = Entry> {
    let all = table! {
        Max max_pool "The largest of each window, and where it is in its plane";
        AdaptiveMax adaptive_max_pool "max_pool, with windows that divide the input into output_size";
        Average avg_pool "The mean of each window";
        AdaptiveAverage adaptive_avg_pool "avg_pool, with windows that divide the input into output_size";
        Nearest upsample_nearest "Resizes, taking the element at each new one's corner";
        NearestExact upsample_nearest_exact "Resizes, taking the element at each new one's centre";
        Linear upsample_linear "Resizes by linear interpolation";
        Cubic upsample_cubic "Resizes by cubic interpolation";
        LinearAntialiased upsample_linear_aa "Resizes with a triangular filter, which widens as the result shrinks";
        CubicAntialiased upsample_cubic_aa "Resizes with a cubic filter, which widens as the result shrinks";
        Reflect reflection_pad "Pads with the mirror image; padding has two numbers for each dimension, from the last";
        Replicate replication_pad "Pads with the edge; padding has two numbers for each dimension, from the last";
    };
    all.into_iter()
}
