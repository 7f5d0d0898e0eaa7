//! Finds a call's plan in the cache, or has the first implementation that accepts the call make it.

use std::sync::{Arc, LazyLock, Once};

use crate::call::args::Args;
use crate::call::check::Call;
use crate::call::value::{Value, View};
use crate::device::handle::Device;
use crate::dispatch::plan_cache::{Key, PlanCache, write_key};
use crate::dispatch::recorder::{PlanRecorder, Request};
use crate::op::backend::Override;
use crate::op::operator::Op;
use crate::plan::explain::{Explanation, Forced};
use crate::plan::planner::Planner;
use crate::plan::run::Plan;
use crate::plan::step::Program;
use crate::registry::{self, Stack};
use crate::types::dtype::DType;
use crate::types::error::{Error, ErrorKind, Result};
use crate::types::layout::Layout;

const PORTABLE: &str = "portable";
const COMPOSITION: &str = "composition";

/// Turns off the overrides of every device that has a compiler, which leaves what a new vendor gets.
static PORTABLE_ONLY: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("GEMCUT_PORTABLE").is_some_and(|value| !value.is_empty() && value != "0"));

/// Whether the implementation of this name is no backend's own.
#[doc(hidden)]
pub fn is_generic(implementation: &str) -> bool {
    matches!(implementation, PORTABLE | COMPOSITION)
}

/// A host's request for a plan that it will run.
fn request(device: Device, forced: &[Forced]) -> Request<'_> {
    Request { device, forced, explains: false, overrides_only: false, depth: 0, select: Op::select }
}

impl Op {
    /// Plans a call whose outputs the caller will allocate as [`Plan::outputs`] says, aligned to 16 bytes.
    ///
    /// Arguments go in schema order; those left off the end take their defaults. No memory is read.
    /// Plans are cached, so call this for every call.
    pub fn plan(self, device: Device, args: &[Value<'_>]) -> Result<Arc<Plan>> {
        self.plan_into(device, args, &[])
    }

    /// Plans a call that writes into `outputs`, which have the right shapes and dtypes and any strides.
    pub fn plan_into(self, device: Device, args: &[Value<'_>], outputs: &[View<'_>]) -> Result<Arc<Plan>> {
        self.cached(device, args, outputs, false)
    }

    /// As [`Op::plan_into`], but if no override takes the call, this compiles nothing and gives no plan.
    #[doc(hidden)]
    pub fn plan_override_into(
        self,
        device: Device,
        args: &[Value<'_>],
        outputs: &[View<'_>],
    ) -> Result<Option<Arc<Plan>>> {
        let plan = self.cached(device, args, outputs, true)?;
        Ok(Some(plan).filter(|plan| !is_generic(plan.implementation())))
    }

    #[inline]
    fn cached(
        self,
        device: Device,
        args: &[Value<'_>],
        outputs: &[View<'_>],
        overrides_only: bool,
    ) -> Result<Arc<Plan>> {
        let mut key = Key::new();
        key.push(overrides_only.into());
        write_key(&mut key, self, args, outputs);
        let plans = PlanCache::of(device);
        if let Some(plan) = plans.get(&key) {
            return Ok(plan);
        }
        let (plan, _) = self.check_and_select(Request { overrides_only, ..request(device, &[]) }, args, outputs)?;
        let plan = Arc::new(plan);
        plans.insert(&key, plan.clone());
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
        self.check_and_select(request(device, forced), args, outputs).map(|(plan, _)| plan)
    }

    /// Checks the arguments and lays out the outputs, whether or not the device can run the call.
    #[doc(hidden)]
    pub fn check(self, device: Device, args: &[Value<'_>]) -> Result<(Args, Vec<Layout>)> {
        Call::check(self.schema(), device, (args, &[]), |args| self.operator().infer(args))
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
        let request = Request { explains: true, ..request(device, forced) };
        self.check_and_select(request, args, outputs).map(|(_, explanation)| explanation)
    }

    /// The names of the implementations that `device` has, in the order in which they are tried.
    pub fn implementations(self, device: Device) -> Vec<String> {
        self.candidates(device).into_iter().map(|candidate| candidate.name).collect()
    }

    fn candidates(self, device: Device) -> Vec<Override> {
        if self.is_turned_off(device) {
            return Vec::new();
        }
        let is_portable_only = *PORTABLE_ONLY && device.info().runs_portable_kernels;
        let mut candidates = if is_portable_only { Vec::new() } else { registry::overrides(self, device) };
        if device.info().runs_portable_kernels {
            candidates.push(Override::new(self.name(), PORTABLE, move |planner| self.operator().plan(planner)));
        }
        if self.has_parts(device) {
            candidates.push(Override::new(self.name(), COMPOSITION, move |planner| self.operator().compose(planner)));
        }
        candidates
    }

    fn check_and_select(
        self,
        request: Request<'_>,
        args: &[Value<'_>],
        outputs: &[View<'_>],
    ) -> Result<(Plan, Explanation)> {
        let call = Call::check(self.schema(), request.device, (args, outputs), |args| self.operator().infer(args));
        call.and_then(|call| self.select(request, call)).map_err(|error| error.context(self.name()))
    }

    /// Plans with the first candidate that takes the call. The explanation is empty unless the request asks for it.
    fn select(self, request: Request<'_>, call: Call) -> Result<(Plan, Explanation)> {
        let (implementation, program, mut notes) = self.first_to_accept(request, &call)?;
        if request.explains {
            notes.implementation = implementation.clone();
            notes.outputs = call.outputs.clone();
            notes.workspace = program.workspace;
        }
        let counters = self.operator().counters(&call.args, &call.outputs).max(program.counters);
        Ok((Plan { schema: self.schema(), device: request.device, counters, call, implementation, program }, notes))
    }

    fn first_to_accept(self, request: Request<'_>, call: &Call) -> Result<(String, Program, Explanation)> {
        let device = request.device;
        let dtypes: Vec<_> = call.args.tensors().chain(&call.outputs).map(Layout::dtype).collect();
        if let Some(lacking) = dtypes.iter().find(|&&dtype| !device.info().runs(dtype)) {
            return Err(Error::unsupported(self.why_not(device, &format!("it has no {lacking}"), &dtypes)));
        }
        if call.outputs.iter().all(|output| output.numel() == 0) {
            return Ok(("none: the outputs are empty".into(), Program::default(), Explanation::default()));
        }
        let stack = registry::stack(device)?;
        let (mut declined, mut exceeds_device) = (Vec::new(), false);
        let unclaimed = dtypes.iter().find(|dtype| !device.info().dtypes.contains(dtype));
        for candidate in self.candidates(device) {
            if let Some(dtype) = unclaimed.filter(|_| !is_generic(&candidate.name)) {
                declined.push((candidate.name, format!("the device does not claim {dtype}")));
                continue;
            }
            if !is_generic(&candidate.name)
                && !candidate.takes_every_form
                && !self.operator().suits_overrides(&call.args)
            {
                declined.push((candidate.name, "overrides are not offered this form of the op".into()));
                continue;
            }
            if request.overrides_only && is_generic(&candidate.name) {
                return Ok((candidate.name, Program::default(), Explanation::default()));
            }
            // Whoever forces a kernel's parameter wants that kernel.
            if exceeds_device && !request.forced.is_empty() && candidate.name == COMPOSITION {
                break;
            }
            match self.try_candidate(&candidate, request, call, &stack) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    exceeds_device |= error.exceeds_device();
                    declined.push((candidate.name, error.to_string()));
                }
                Err(error) => return Err(error),
                Ok((program, notes)) => {
                    log::debug!("planned {} on {device} with {}", self.name(), candidate.name);
                    return Ok((candidate.name, program, Explanation { declined, ..notes }));
                }
            }
        }
        // An op that is turned off is one of the device's stated limits.
        let needed = self.missing_parts(device).into_iter().chain([self.name()]);
        if let Some(off) = needed.filter_map(|name| registry::op(name).ok()).find(|op| op.is_turned_off(device)) {
            exceeds_device = true;
            declined.extend(
                (off.name() != self.name()).then(|| (COMPOSITION.into(), format!("{} is turned off", off.name()))),
            );
        }
        let reasons: Vec<_> = declined.iter().map(|(name, reason)| format!("{name}: {reason}")).collect();
        let reason = if reasons.is_empty() { self.why_absent(device) } else { reasons.join("; ") };
        let message = self.why_not(device, &reason, &dtypes);
        Err(if exceeds_device { Error::past_device_limit(message) } else { Error::unsupported(message) })
    }

    fn try_candidate(
        self,
        candidate: &Override,
        request: Request<'_>,
        call: &Call,
        stack: &Stack,
    ) -> Result<(Program, Explanation)> {
        let attempt = |stack: &Stack| {
            let mut recorder = PlanRecorder::new(request, self.schema(), call, stack);
            (candidate.plan)(&mut Planner {
                op: self.name(),
                args: &call.args,
                outputs: &call.outputs,
                device: request.device.info(),
                ordinal: request.device.ordinal(),
                may_be_in_place: call.in_place,
                recorder: &mut recorder,
            })?;
            recorder.finish()
        };
        // A tuned choice that does not suit this call must not be what fails it.
        attempt(stack).or_else(|error| match stack.untuned().map(|stack| attempt(&stack)) {
            Some(Ok(recorded)) => {
                static WARNED: Once = Once::new();
                WARNED.call_once(|| log::warn!("skipping a tuned result for {}: {error}", self.name()));
                Ok(recorded)
            }
            _ => Err(error),
        })
    }

    fn why_not(self, device: Device, reason: &str, dtypes: &[DType]) -> String {
        let able = |other: &Device| {
            *other != device
                && dtypes.iter().all(|&dtype| other.info().runs(dtype))
                && !self.candidates(*other).is_empty()
        };
        let others: Vec<_> = Device::loaded().into_iter().filter(able).map(|other| other.to_string()).collect();
        let others = if others.is_empty() { "no other device".into() } else { others.join(", ") };
        format!("unsupported on {device} ({reason}); {others} can run it")
    }
}
