//! Which calls are served when the user names no op: those that the `serve` rules of the device's heuristics allow.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gemcut_runtime::{DType, Device, Error, ErrorKind, Result, ServeClause, ServeSpec, ServedOps, registry};

use crate::adapters::common::tensors;
use crate::call::AtenCall;
use crate::inputs::{self, COMMON, Inputs, MAX_OWN};
use crate::table::overloads;

/// The position of `OVERRIDE` among the inputs.
const OVERRIDE: usize = 0;
/// Inputs stop here, so that a rule may multiply one by a small number.
const MAX_INPUT: usize = 1 << 48;
const INCLUDE: &str = "name the op in `include` to serve it anyway";

inventory::submit!(ServedOps(specs));

/// Each op that some ATen overload becomes, by name.
fn specs() -> Vec<ServeSpec> {
    let families: BTreeMap<_, _> = overloads()
        .iter()
        .flat_map(|overload| overload.overriding_ops().iter().map(|&op| (op, overload.family)))
        .collect();
    let spec = |(op, family)| ServeSpec { op, family, inputs: [&COMMON, inputs::of(op).names].concat() };
    families.into_iter().map(spec).collect()
}

/// What the rules say of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision<'a> {
    /// It is served.
    Serve,
    /// It is served only if one of the backend's overrides takes it.
    ServeByOverride,
    /// It is left to PyTorch, for this reason.
    Leave(&'a str),
}

/// A [`Decision`] as a number. One that leaves the call adds the position of the clause that says so.
type Answer = u64;
const SERVE: Answer = 1;
const SERVE_BY_OVERRIDE: Answer = 2;
const LEAVE: Answer = 3;
const ANSWER_BITS: u64 = 0xFF;

/// The rules for one op on one device.
pub struct Rule {
    /// Each with the reason that it gives for leaving a call. None follows one that answers every call.
    clauses: Vec<(ServeClause, String)>,
    /// The reason when no clause answers.
    unmeasured: String,
    /// The answer, if it is the same for every call. Most are, and then no input is worked out.
    constant: Option<bool>,
    reads_override: bool,
    inputs: Inputs,
    /// Recent answers, each a hash of the inputs whose low byte is replaced by the answer.
    recent: [AtomicU64; 32],
}

impl Rule {
    fn new(op: &str, device: Device, mut clauses: Vec<ServeClause>) -> Self {
        if let Some(last) = clauses.iter().position(ServeClause::is_last) {
            clauses.truncate(last + 1);
        }
        let is_never = clauses.iter().all(|clause| clause.constant() == Some(false));
        let is_always = matches!(&clauses[..], [only] if only.is_last() && only.constant() == Some(true));
        let explained = |clause: ServeClause| {
            let reason = format!("{} says that PyTorch is faster; {INCLUDE}", clause.location);
            (clause, reason)
        };
        Self {
            constant: (is_never || is_always).then_some(is_always),
            reads_override: clauses.iter().any(|clause| clause.reads(OVERRIDE)),
            clauses: clauses.into_iter().map(explained).collect(),
            unmeasured: format!(
                "no rule says that it is fast on {} {}; {INCLUDE}",
                device.backend(),
                device.info().architecture
            ),
            inputs: inputs::of(op),
            recent: Default::default(),
        }
    }

    /// Whether it serves every call, or none, if it does either.
    pub fn constant(&self) -> Option<bool> {
        self.constant
    }

    /// Its clauses, in the order in which they are tried.
    pub fn clauses(&self) -> impl Iterator<Item = &ServeClause> {
        self.clauses.iter().map(|(clause, _)| clause)
    }

    /// Why it serves no call, if it serves none.
    #[inline]
    pub fn never(&self) -> Option<&str> {
        let reason =
            || self.clauses.last().filter(|(clause, _)| clause.is_last()).map_or(&*self.unmeasured, |last| &last.1);
        (self.constant == Some(false)).then(reason)
    }

    /// Decides a call that its adapter has accepted. It fails if a rule overflows or divides by zero.
    #[inline]
    pub fn decide(&self, call: &AtenCall<'_>) -> Result<Decision<'_>> {
        match self.constant {
            Some(_) => Ok(self.never().map_or(Decision::Serve, Decision::Leave)),
            None => Ok(match self.answer(call)? {
                SERVE => Decision::Serve,
                SERVE_BY_OVERRIDE => Decision::ServeByOverride,
                leave => Decision::Leave(
                    self.clauses.get((leave - LEAVE) as usize).map_or(&self.unmeasured, |clause| &clause.1),
                ),
            }),
        }
    }

    /// Calls repeat, so the clauses are evaluated only for inputs that were not seen lately.
    fn answer(&self, call: &AtenCall<'_>) -> Result<Answer> {
        let first = tensors(call.args).next().or_else(|| tensors(call.list).next());
        let dtype = first.map(|view| view.dtype).or_else(|| call.dtype()).unwrap_or(call.default_dtype);
        let numel = call.numel();
        let own = (self.inputs.read)(call);
        let hash = own[..self.inputs.names.len()]
            .iter()
            .fold(mix(mix(1, dtype as usize), numel), |hash, &input| mix(hash, input));
        let slot = &self.recent[(hash >> 32) as usize % self.recent.len()];
        let known = slot.load(Relaxed) ^ (hash & !ANSWER_BITS);
        if (SERVE..=ANSWER_BITS).contains(&known) {
            return Ok(known);
        }
        let answer = self.evaluate(call.device, dtype, numel, own)?;
        if answer <= ANSWER_BITS {
            slot.store(hash & !ANSWER_BITS | answer, Relaxed);
        }
        Ok(answer)
    }

    #[cold]
    fn evaluate(&self, device: Device, dtype: DType, numel: usize, own: [usize; MAX_OWN]) -> Result<Answer> {
        let facts = registry::facts(device.info(), dtype);
        let mut inputs = [1; COMMON.len() + MAX_OWN];
        for (input, value) in inputs[OVERRIDE + 1..].iter_mut().zip([numel].into_iter().chain(own)) {
            *input = value.min(MAX_INPUT) as i64;
        }
        // Only planning tells whether an override takes the call, so the clauses are asked about both outcomes.
        let with_override = self.first_answer(&inputs, &facts)?;
        if with_override != SERVE || !self.reads_override {
            return Ok(with_override);
        }
        inputs[OVERRIDE] = 0;
        Ok(if self.first_answer(&inputs, &facts)? == SERVE { SERVE } else { SERVE_BY_OVERRIDE })
    }

    fn first_answer(&self, inputs: &[i64], facts: &[i64]) -> Result<Answer> {
        for (position, clause) in self.clauses().enumerate() {
            match clause.answer(inputs, facts) {
                Ok(None) => {}
                Ok(Some(true)) => return Ok(SERVE),
                Ok(Some(false)) => return Ok(LEAVE + position as Answer),
                Err(mistake) => return Err(Error::new(ErrorKind::Heuristics, mistake.to_string())),
            }
        }
        Ok(LEAVE + self.clauses.len() as Answer)
    }
}

/// One step of a multiplicative hash. The shift brings the high bits, which mix best, down to meet the next input.
fn mix(hash: u64, input: usize) -> u64 {
    let product = (hash.rotate_left(26) ^ input as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 32
}

/// Every op's rule on one device, as the heuristics stood when this was made.
pub struct Defaults {
    generation: u64,
    /// Sorted by name.
    ops: Vec<&'static str>,
    rules: Vec<Rule>,
    /// For each overload, the positions of its ops.
    by_overload: Vec<Vec<usize>>,
}

impl Defaults {
    /// Reads the device's heuristics.
    pub fn of(device: Device) -> Result<Self> {
        let generation = registry::generation();
        let ops: Vec<_> = specs().iter().map(|spec| spec.op).collect();
        let clauses = registry::serve_rules(device, &ops)?;
        let rules = ops.iter().zip(clauses).map(|(op, clauses)| Rule::new(op, device, clauses)).collect();
        let positions = |names: &[&str]| names.iter().filter_map(|name| ops.binary_search(name).ok()).collect();
        let by_overload = overloads().iter().map(|overload| positions(overload.overriding_ops())).collect();
        Ok(Self { generation, ops, rules, by_overload })
    }

    /// Whether no heuristics have been loaded since.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.generation == registry::generation()
    }

    /// The rule for the op called `name`, if an ATen overload becomes it.
    pub fn of_op(&self, name: &str) -> Option<&Rule> {
        self.ops.binary_search(&name).ok().map(|position| &self.rules[position])
    }

    /// The rule for the op at `op` of the ATen overload at `overload` of [`overloads`].
    #[inline]
    pub fn of_overload(&self, overload: usize, op: usize) -> &Rule {
        &self.rules[self.by_overload[overload][op]]
    }

    /// Why no call of that overload is served, if none is.
    #[inline]
    pub fn never(&self, overload: usize) -> Option<&str> {
        self.by_overload[overload].iter().rev().try_fold("", |_, &op| self.rules[op].never())
    }
}
