//! Evaluates a stack of layers for one call.

use crate::catalog::KernelSpec;
use crate::error::{Error, Location};
use crate::expr::{Expr, Scope, Variable};
use crate::layer::{CYCLE, Clause, Layer, illegal};

/// What is known about one call.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// The values of the kernel's inputs.
    pub inputs: &'a [i64],
    /// The values of the catalog's facts.
    pub facts: &'a [i64],
    /// Parameters, by position, that take this value whatever the layers say.
    pub forced: &'a [(usize, i64)],
}

/// The rule that gave a parameter its value.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// Its layer's position in the stack.
    pub layer: usize,
    /// Where it stands.
    pub location: &'a Location,
    /// The rule on one line.
    pub text: &'a str,
}

/// One parameter's value.
#[derive(Clone, Copy, Debug)]
pub struct Chosen<'a> {
    /// One of the parameter's legal values.
    pub value: i64,
    /// `None` for a forced value.
    pub origin: Option<Origin<'a>>,
}

/// Gives each of `kernel`'s parameters the value of the first rule that yields one, searching `layers` from the last.
pub fn choose<'a>(
    kernel: &KernelSpec,
    layers: &[&'a Layer],
    situation: Situation<'_>,
) -> Result<Vec<Chosen<'a>>, Error> {
    let mut states = vec![State::Unvisited; kernel.params.len()];
    for &(param, value) in situation.forced {
        if let Some(message) = illegal(kernel, param, value) {
            return Err(Error { location: None, message });
        }
        states[param] = State::Settled(Chosen { value, origin: None });
    }
    let mut evaluation = Evaluation { kernel, layers, situation, states };
    (0..kernel.params.len()).map(|param| evaluation.settle(param)).collect()
}

#[derive(Clone, Copy)]
enum State<'a> {
    Unvisited,
    Underway,
    Settled(Chosen<'a>),
}

struct Evaluation<'a, 'b> {
    kernel: &'b KernelSpec,
    layers: &'b [&'a Layer],
    situation: Situation<'b>,
    states: Vec<State<'a>>,
}

impl<'a> Evaluation<'a, '_> {
    fn settle(&mut self, param: usize) -> Result<Chosen<'a>, Error> {
        if let State::Settled(chosen) = self.states[param] {
            return Ok(chosen);
        }
        self.states[param] = State::Underway;
        for (index, layer) in self.layers.iter().enumerate().rev() {
            for clause in layer.clauses(&self.kernel.name, param) {
                let Some(value) = self.apply(clause, param)? else { continue };
                if let Some(message) = illegal(self.kernel, param, value) {
                    if clause.for_family {
                        continue;
                    }
                    let inputs = self.kernel.inputs.iter().zip(self.situation.inputs);
                    let inputs: Vec<_> = inputs.map(|(name, value)| format!("{name}={value}")).collect();
                    return Err(clause.location.error(format!("with {}: {message}", inputs.join(", "))));
                }
                let origin = Some(Origin { layer: index, location: &clause.location, text: &clause.text });
                self.states[param] = State::Settled(Chosen { value, origin });
                return Ok(Chosen { value, origin });
            }
        }
        let message = format!("no rule gives {} of {} a value", self.kernel.params[param].name, self.kernel.name);
        Err(Error { location: None, message })
    }

    fn apply(&mut self, clause: &Clause, param: usize) -> Result<Option<i64>, Error> {
        let mut eval = |expr: &Expr, candidate| expr.eval(&mut Within { evaluation: self, clause, candidate });
        if clause.when.as_ref().map_or(Ok(1), |when| eval(when, None))? == 0 {
            return Ok(None);
        }
        for value in &clause.values {
            let value = eval(value, None)?;
            if clause.condition.as_ref().map_or(Ok(1), |condition| eval(condition, Some((param, value))))? != 0 {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}

/// The scope of an expression in `clause`.
struct Within<'a, 'b, 'c> {
    evaluation: &'c mut Evaluation<'a, 'b>,
    clause: &'c Clause,
    candidate: Option<(usize, i64)>,
}

impl Scope for Within<'_, '_, '_> {
    type Error = Error;

    fn read(&mut self, variable: Variable) -> Result<i64, Error> {
        match (variable, self.candidate) {
            (Variable::Input(index), _) => Ok(self.evaluation.situation.inputs[index]),
            (Variable::Fact(index), _) => Ok(self.evaluation.situation.facts[index]),
            (Variable::Param(index), Some((param, value))) if index == param => Ok(value),
            // Each file is free of cycles, but two files can close one between them.
            (Variable::Param(index), _) => match self.evaluation.states[index] {
                State::Underway => Err(self.clause.location.error(CYCLE)),
                _ => Ok(self.evaluation.settle(index)?.value),
            },
        }
    }

    fn arithmetic_error(&self, what: &'static str) -> Error {
        self.clause.location.error(what)
    }
}
