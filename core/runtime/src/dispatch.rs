//! From an op, a device and arguments to a plan.

use std::fmt;
use std::sync::{Arc, Once};

use crate::backend::Override;
use crate::call::Call;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result};
use crate::explain::Explanation;
use crate::layout::Layout;
use crate::op::{Operator, Schema};
use crate::plan::Plan;
use crate::plan_cache::{Key, write_key};
use crate::planner::Planner;
use crate::recorder::PlanRecorder;
use crate::registry::Stack;
use crate::value::{Value, View};
use crate::{log, registry};

const PORTABLE: &str = "portable";

pub(crate) struct OpEntry {
    pub schema: Schema,
    pub operator: Box<dyn Operator>,
    pub is_built_in: bool,
}

/// A registered op. Look it up once; it is cheap to copy and lives as long as the process.
#[derive(Clone, Copy)]
pub struct Op(pub(crate) &'static OpEntry);

/// A heuristic value that is set outright, for testing and tuning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Forced {
    pub kernel: String,
    pub param: String,
    pub value: i64,
}

impl Op {
    /// Its name.
    pub fn name(self) -> &'static str {
        self.0.schema.name
    }

    /// Its arguments and outputs.
    pub fn schema(self) -> &'static Schema {
        &self.0.schema
    }

    #[doc(hidden)]
    pub fn operator(self) -> &'static dyn Operator {
        &*self.0.operator
    }

    /// Plans a call whose outputs the caller will allocate as [`Plan::outputs`] says, aligned to 16 bytes.
    ///
    /// Arguments go in schema order; those left off the end take their defaults. No memory is read.
    /// Plans are cached, so call this for every call.
    pub fn plan(self, device: Device, args: &[Value<'_>]) -> Result<Arc<Plan>> {
        self.plan_into(device, args, &[])
    }

    /// Plans a call that writes into `outputs`, which have the right shapes and dtypes and any strides.
    pub fn plan_into(self, device: Device, args: &[Value<'_>], outputs: &[View<'_>]) -> Result<Arc<Plan>> {
        let mut key = Key::new();
        write_key(&mut key, self, args, outputs);
        if let Some(plan) = device.0.plans.get(&key) {
            return Ok(plan);
        }
        let plan = Arc::new(self.plan_forced(device, args, outputs, &[])?);
        device.0.plans.insert(&key, plan.clone());
        Ok(plan)
    }

    /// Plans past the cache, with some heuristic values set outright.
    #[doc(hidden)]
    pub fn plan_forced(
        self,
        device: Device,
        args: &[Value<'_>],
        outputs: &[View<'_>],
        forced: &[Forced],
    ) -> Result<Plan> {
        self.select(device, args, outputs, forced, None).map_err(|error| error.context(self.name()))
    }

    /// Checks the arguments and lays out the outputs, whether or not the device can run the call.
    #[doc(hidden)]
    pub fn check(self, device: Device, args: &[Value<'_>]) -> Result<(crate::Args, Vec<Layout>)> {
        Call::check(self, device, args, &[])
            .map(|call| (call.args, call.outputs))
            .map_err(|error| error.context(self.name()))
    }

    /// Says how a call would run and why, without compiling anything.
    pub fn explain(self, device: Device, args: &[Value<'_>]) -> Result<Explanation> {
        self.explain_forced(device, args, &[], &[])
    }

    #[doc(hidden)]
    pub fn explain_forced(
        self,
        device: Device,
        args: &[Value<'_>],
        outputs: &[View<'_>],
        forced: &[Forced],
    ) -> Result<Explanation> {
        let mut notes = Explanation::default();
        let plan =
            self.select(device, args, outputs, forced, Some(&mut notes)).map_err(|error| error.context(self.name()))?;
        Ok(Explanation {
            implementation: plan.implementation,
            outputs: plan.call.outputs,
            workspace: plan.workspace,
            ..notes
        })
    }

    /// The names of the implementations that `device` has, in the order in which they are tried.
    pub fn implementations(self, device: Device) -> Vec<String> {
        self.candidates(device).into_iter().map(|candidate| candidate.name).collect()
    }

    fn candidates(self, device: Device) -> Vec<Override> {
        let mut candidates = registry::overrides(self, device);
        if device.info().runs_portable_kernels {
            candidates.push(Override::new(self.name(), PORTABLE, move |planner| self.operator().plan(planner)));
        }
        candidates
    }

    fn select(
        self,
        device: Device,
        args: &[Value<'_>],
        outputs: &[View<'_>],
        forced: &[Forced],
        mut notes: Option<&mut Explanation>,
    ) -> Result<Plan> {
        let call = Call::check(self, device, args, outputs)?;
        let dtypes = || call.args.tensors().chain(&call.outputs).map(Layout::dtype);
        if let Some(lacking) = dtypes().find(|dtype| !device.info().dtypes.contains(dtype)) {
            return Err(self.unsupported(device, &format!("it has no {lacking}"), &dtypes().collect::<Vec<_>>()));
        }
        if call.outputs.iter().all(|output| output.numel() == 0) {
            return Ok(Plan::new(self, device, call, "none: the outputs are empty".into(), Vec::new(), 0));
        }
        let stack = registry::stack(device)?;
        let mut declined = Vec::new();
        for candidate in self.candidates(device) {
            let attempt = |stack: &Stack| {
                let mut recorder = PlanRecorder::new(device, &call, stack, forced, notes.is_some());
                let (op, args, outputs, ordinal) = (self.name(), &call.args, &call.outputs[..], device.ordinal());
                (candidate.plan)(&mut Planner {
                    op,
                    args,
                    outputs,
                    device: device.info(),
                    ordinal,
                    may_be_in_place: call.in_place,
                    recorder: &mut recorder,
                })?;
                recorder.finish()
            };
            // A tuned choice that does not suit this call must not be what fails it.
            let outcome = attempt(&stack).or_else(|error| match stack.untuned().map(|stack| attempt(&stack)) {
                Some(Ok(recorded)) => {
                    static WARNED: Once = Once::new();
                    WARNED
                        .call_once(|| log::warn(format_args!("skipping a tuned result for {}: {error}", self.name())));
                    Ok(recorded)
                }
                _ => Err(error),
            });
            match outcome {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    declined.push((candidate.name, error.to_string()))
                }
                Err(error) => return Err(error),
                Ok((steps, workspace, recorded)) => {
                    if let Some(notes) = notes.take() {
                        *notes = Explanation { declined, ..recorded };
                    }
                    log::debug(format_args!("planned {} on {device} with {}", self.name(), candidate.name));
                    return Ok(Plan::new(self, device, call, candidate.name, steps, workspace));
                }
            }
        }
        let reasons: Vec<_> = declined.iter().map(|(name, reason)| format!("{name}: {reason}")).collect();
        let reason = if reasons.is_empty() { "it has no implementation".into() } else { reasons.join("; ") };
        Err(self.unsupported(device, &reason, &dtypes().collect::<Vec<_>>()))
    }

    fn unsupported(self, device: Device, reason: &str, dtypes: &[DType]) -> Error {
        let able = |other: &Device| {
            *other != device
                && dtypes.iter().all(|dtype| other.info().dtypes.contains(dtype))
                && !self.candidates(*other).is_empty()
        };
        let others: Vec<_> = Device::loaded().into_iter().filter(able).map(|other| other.to_string()).collect();
        let others = if others.is_empty() { "no other device".into() } else { others.join(", ") };
        Error::unsupported(format!("unsupported on {device} ({reason}); {others} can run it"))
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
