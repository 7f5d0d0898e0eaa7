//! What a heuristics file may name.

use std::borrow::Cow;

/// One speed choice of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamSpec {
    /// Its name in YAML.
    pub name: Cow<'static, str>,
    /// Every value with which the kernel is correct.
    pub legal: Vec<i64>,
}

/// A kernel's inputs and speed choices, as heuristics files see them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSpec {
    /// Its name under `kernels:`.
    pub name: Cow<'static, str>,
    /// Its family's name under `families:`.
    pub family: Cow<'static, str>,
    /// The facts about a call that its rules may read, in the order in which the planner passes them.
    #[doc(hidden)]
    pub inputs: Vec<Cow<'static, str>>,
    /// What its rules choose.
    #[doc(hidden)]
    pub params: Vec<ParamSpec>,
    /// Results that were tuned for another version are skipped.
    pub version: u32,
}

impl KernelSpec {
    /// A kernel with no parameters yet.
    pub fn new(name: &'static str, family: &'static str, inputs: &[&'static str]) -> Self {
        let inputs = inputs.iter().map(|&input| input.into()).collect();
        Self { name: name.into(), family: family.into(), inputs, params: Vec::new(), version: 1 }
    }

    /// Sets its version, which starts at 1. Raise it when a change to the kernel would change what the tuner picks.
    pub fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// Adds a parameter with these legal values.
    pub fn param(mut self, name: &'static str, legal: &[i64]) -> Self {
        self.params.push(ParamSpec { name: name.into(), legal: legal.to_vec() });
        self
    }

    /// Adds a parameter that may be any power of two from `low` to `high`.
    pub fn pow2_param(self, name: &'static str, low: i64, high: i64) -> Self {
        let legal: Vec<i64> = (0..62).map(|shift| 1 << shift).filter(|value| (low..=high).contains(value)).collect();
        self.param(name, &legal)
    }
}

/// An op that a host can serve in place of its own kernel, as the `serve` section sees it.
#[derive(Clone, Debug)]
pub struct ServeSpec {
    /// Its name under `ops:`.
    pub op: &'static str,
    /// Its family's name under `families:`.
    pub family: &'static str,
    /// The facts about a call that its rules may read, in the order in which the host passes them.
    pub inputs: Vec<&'static str>,
}

/// Every name that is not defined by the file itself.
#[derive(Clone, Copy, Debug)]
pub struct Catalog<'a> {
    /// The kernels that rules may target.
    pub kernels: &'a [&'a KernelSpec],
    /// The ops that `serve` may target. With none, the program has no host, and that section is skipped.
    pub served: &'a [ServeSpec],
    /// Facts that every kernel's rules may read, such as `device.units`.
    pub facts: &'a [&'a str],
    /// Named constants, such as `f32`.
    pub symbols: &'a [(&'a str, i64)],
    /// Names of kernels, inputs and parameters that stored files may hold, each with today's, or none if it is retired.
    pub former_names: &'a [(&'a str, Option<&'a str>)],
}

impl Catalog<'_> {
    /// Whether a file that says `written` may mean what is now called `name`.
    pub(crate) fn means(self, written: &str, name: &str) -> bool {
        written == name || self.former_names.contains(&(written, Some(name)))
    }

    pub(crate) fn is_retired(self, written: &str) -> bool {
        self.former_names.contains(&(written, None))
    }
}
