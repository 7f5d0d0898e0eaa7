//! The table's lines by name, each with its formula as functions and as C++.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::entry::{Entry, Formulas};
use super::math_integer::Integer;

type Function<T> = Box<dyn Fn(&[T]) -> T + Send + Sync>;

/// An entry with the formulas that its reference uses.
pub(super) struct Defined {
    pub entry: Entry,
    pub in_f64: Option<Function<f64>>,
    pub integer: Option<Function<Integer>>,
    /// The formula for C++, in which a bare `0.5` would be an f64.
    pub cpp: String,
}

struct Collector(BTreeMap<&'static str, Defined>);

impl Collector {
    fn definition(&mut self, entry: &Entry) -> &mut Defined {
        let typed = |piece: &str| match piece.starts_with(|c: char| c.is_ascii_digit()) {
            true => format!("T({}){}", piece.trim_end_matches(is_break), piece.trim_start_matches(|c| !is_break(c))),
            false => piece.replace('\n', " "),
        };
        let cpp = || entry.text.split_inclusive(is_break).map(typed).collect();
        self.0.entry(entry.name).or_insert_with(|| Defined {
            entry: entry.clone(),
            in_f64: None,
            integer: None,
            cpp: cpp(),
        })
    }
}

fn is_break(c: char) -> bool {
    !c.is_alphanumeric() && c != '_' && c != '.'
}

impl Formulas for Collector {
    fn float<const N: usize>(
        &mut self,
        entry: &Entry,
        in_f64: impl Fn([f64; N]) -> f64 + Copy + Send + Sync + 'static,
        _: impl Fn([f32; N]) -> f32,
    ) {
        self.definition(entry).in_f64 = Some(Box::new(move |operands| in_f64(std::array::from_fn(|i| operands[i]))));
    }

    fn integer<const N: usize>(
        &mut self,
        entry: &Entry,
        integer: impl Fn([Integer; N]) -> Integer + Copy + Send + Sync + 'static,
    ) {
        self.definition(entry).integer = Some(Box::new(move |operands| integer(std::array::from_fn(|i| operands[i]))));
    }
}

pub(super) static ENTRIES: LazyLock<BTreeMap<&'static str, Defined>> = LazyLock::new(|| {
    let mut collector = Collector(BTreeMap::new());
    super::table::visit(&mut collector);
    collector.0
});

impl Entry {
    /// The entry of the pointwise op called `name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        ENTRIES.get(name).map(|defined| &defined.entry)
    }
}

/// A formula of one float, `input`, for another family's kernel to apply to its sums.
#[derive(Clone, Copy)]
pub(crate) struct Unary(&'static Defined);

impl Unary {
    /// What a formula calls, for the kernel's type `Acc`.
    pub(crate) const FUNCTIONS: &str =
        concat!("namespace formula { typedef Acc T; }\n", include_str!("kernels/math_float.cuh"));

    pub(crate) fn named(name: &str) -> Self {
        Self(&ENTRIES[name])
    }

    pub(crate) fn cpp(self) -> &'static str {
        &self.0.cpp
    }

    pub(crate) fn of(self, input: f64) -> f64 {
        self.0.in_f64.as_ref().expect("it is a formula for floats")(&[input])
    }
}
