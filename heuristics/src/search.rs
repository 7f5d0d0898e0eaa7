//! What the tuner may try for a call, and which calls share the answer.

use crate::catalog::{KernelSpec, ParamSpec};
use crate::choose::Situation;
use crate::expr::{Expr, Values};
use crate::layer::{Layer, Tune};

/// The search for one kernel in one call.
#[derive(Clone, Debug)]
pub struct Search {
    /// A condition that holds for the calls which share this one's key. `dtype` is left for the caller to add.
    pub when: Vec<String>,
    /// The values to try for each parameter.
    pub space: Vec<Vec<i64>>,
}

/// From the highest layer that has a `tune` for `kernel`. With no key, calls share an answer when their inputs round up to
/// the same powers of two; with no space, every legal value is tried.
pub fn search(kernel: &KernelSpec, layers: &[&Layer], situation: Situation<'_>) -> Search {
    let mut scope = Values { inputs: situation.inputs, facts: situation.facts };
    let none = Tune::default();
    let tune = layers.iter().rev().find_map(|layer| layer.tunes.get(&*kernel.name)).unwrap_or(&none);
    // Small inputs are flags and counts, which must match exactly.
    let rounded = |(name, &value): (_, &i64)| match value {
        ..=4 => format!("{name} == {value}"),
        _ => format!("next_pow2({name}) == {}", (value as u64).next_power_of_two()),
    };
    let part = |(text, expr): &(String, Expr)| Some(format!("({text}) == {}", expr.eval(&mut scope).ok()?));
    let when = match tune.key.iter().filter(|part| part.0 != "dtype").map(part).collect::<Option<Vec<_>>>() {
        Some(parts) if !tune.key.is_empty() => parts,
        _ => kernel.inputs.iter().zip(situation.inputs).map(rounded).collect(),
    };
    let values = |(position, param): (usize, &ParamSpec)| match tune.space.iter().find(|axis| axis.0 == position) {
        Some((_, values)) => values
            .iter()
            .filter_map(|value| value.eval(&mut scope).ok())
            .filter(|value| param.legal.contains(value))
            .collect(),
        None if tune.space.is_empty() => param.legal.clone(),
        None => Vec::new(),
    };
    Search { when, space: kernel.params.iter().enumerate().map(values).collect() }
}
