//! The table's lines by name, each with its formula as functions.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use gemcut_expression::Term;
use gemcut_expression::math_integer::Integer;

use super::entry::{Entry, Formulas};

type Function<T> = Box<dyn Fn(&[T]) -> T + Send + Sync>;

/// An entry with the formulas that its reference uses.
pub(super) struct Defined {
    pub entry: Entry,
    pub in_f64: Option<Function<f64>>,
    pub integer: Option<Function<Integer>>,
    term: OnceLock<Term>,
}

impl Defined {
    pub(super) fn term(&self) -> &Term {
        self.term.get_or_init(|| Term::parse(self.entry.text))
    }
}

struct Collector(BTreeMap<&'static str, Defined>);

impl Collector {
    fn definition(&mut self, entry: &Entry) -> &mut Defined {
        self.0.entry(entry.name).or_insert_with(|| Defined {
            entry: entry.clone(),
            in_f64: None,
            integer: None,
            term: OnceLock::new(),
        })
    }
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

    pub(crate) fn cpp(self) -> String {
        self.0.term().cpp()
    }

    pub(crate) fn of(self, input: f64) -> f64 {
        self.0.in_f64.as_ref().expect("it is a formula for floats")(&[input])
    }
}
