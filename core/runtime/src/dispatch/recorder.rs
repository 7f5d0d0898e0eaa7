//! Turns a planner's decisions into steps, or into an explanation.

use gemcut_heuristics::{KernelSpec, Situation, choose, search};

use crate::call::check::Call;
use crate::call::schema::{ArgKind, Schema};
use crate::call::tensor_ref::Memory;
use crate::call::tensor_ref::{Loop, MAX_LOOPS, OpArg, TensorRef};
use crate::device::handle::Device;
use crate::kernel::builder::{LaunchRecipe, PatchSource};
use crate::kernel::cache::{self, full_source};
use crate::op::operator::Op;
use crate::plan::explain::{CallNote, Choice, Explanation, Forced, LaunchNote};
use crate::plan::inner_call::Caller;
use crate::plan::planner::Recorder;
use crate::plan::run::Plan;
use crate::plan::step::{HostStep, LaunchStep, MAX_PARAM_BYTES, OpStep, OperandSource, Program, Step};
use crate::registry::{self, Stack, facts};
use crate::types::error::{Error, ErrorKind, Result, heuristics_error};

const WORKSPACE_ALIGNMENT: usize = 256;
/// How deeply ops may call each other. It ends a cycle of calls.
const MAX_DEPTH: usize = 16;

/// How a call is being planned.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub device: Device,
    pub forced: &'a [Forced],
    /// Whether launches are noted rather than compiled.
    pub explains: bool,
    /// Whether a call that no override takes gets a plan with no steps, which must not be run.
    pub overrides_only: bool,
    /// The ops that have called on the way to this one.
    pub depth: usize,
    /// Plans the call of an inner op.
    pub select: fn(Op, Request<'_>, Call) -> Result<(Plan, Explanation)>,
}

pub(crate) struct PlanRecorder<'a> {
    request: Request<'a>,
    schema: &'a Schema,
    call: &'a Call,
    stack: &'a Stack,
    notes: Option<Explanation>,
    steps: Vec<Step>,
    /// For each open loop, its iterations and the steps before it.
    loops: Vec<usize>,
    loop_starts: Vec<usize>,
    workspace: usize,
    inner_workspace: usize,
    counters: u64,
}

fn misuse(message: String) -> Error {
    Error::registration(format!("the implementation {message}"))
}

impl<'a> PlanRecorder<'a> {
    pub(crate) fn new(request: Request<'a>, schema: &'a Schema, call: &'a Call, stack: &'a Stack) -> Self {
        let (steps, loops, loop_starts) = Default::default();
        let notes = request.explains.then(Explanation::default);
        Self {
            request,
            schema,
            call,
            stack,
            notes,
            steps,
            loops,
            loop_starts,
            workspace: 0,
            inner_workspace: 0,
            counters: 0,
        }
    }

    pub(crate) fn finish(mut self) -> Result<(Program, Explanation)> {
        let inner_workspace = if self.inner_workspace == 0 { 0 } else { self.workspace(self.inner_workspace)? };
        let notes = self.notes.unwrap_or_default();
        if self.steps.is_empty() && notes.launches.is_empty() {
            return Err(misuse("accepted the call but planned no step".into()));
        }
        if !self.loops.is_empty() {
            return Err(misuse("left a loop open".into()));
        }
        let (workspace, largest) = (self.workspace, self.request.device.info().max_allocation);
        if workspace > largest {
            return Err(Error::past_device_limit(format!(
                "it needs a workspace of {workspace} bytes; the device's largest allocation is {largest}"
            )));
        }
        // Where work is done when its call returns, a host's step fails outright.
        let on_host = self.schema.checked.is_some() && !self.request.device.info().shares_host_memory;
        let checks_indices = self.steps.iter().any(|step| step.checks_indices(on_host));
        Ok((Program { steps: self.steps, workspace, inner_workspace, counters: self.counters, checks_indices }, notes))
    }

    fn caller(&self) -> Caller<'_> {
        Caller {
            device: self.request.device,
            schema: self.schema,
            call: self.call,
            workspace: self.workspace,
            loops: &self.loops,
        }
    }

    /// Gives each draw of an inner op, in each iteration of the open loops, `counters` of the stream to itself.
    fn draw_from(&mut self, position: usize, counters: u64) -> Result<OperandSource> {
        let too_many = || misuse("draws more than 2^64 counters of the random stream".into());
        let (mut steps, mut total) = ([0; MAX_LOOPS], counters);
        for (depth, &count) in self.loops.iter().enumerate().rev() {
            steps[depth] = total;
            total = total.checked_mul(count as u64).ok_or_else(too_many)?;
        }
        let skipped = self.counters;
        self.counters = skipped.checked_add(total).ok_or_else(too_many)?;
        Ok(OperandSource::Generator { position, skipped, steps })
    }

    fn check(&self, recipe: &LaunchRecipe) -> Result<()> {
        let (entry, device) = (&recipe.entry, self.request.device.info());
        if recipe.threads == 0 {
            return Err(Error::unsupported(format!("{entry} asks for 0 threads in a block")));
        }
        for (what, needed, limit) in [
            ("threads in a block", recipe.threads, device.max_threads),
            ("bytes of shared memory", recipe.shared_memory.unwrap_or(0), device.shared_memory),
            ("bytes of dynamic shared memory", recipe.dynamic_shared_memory, device.dynamic_shared_memory),
            ("bytes of parameters", recipe.params.len(), device.max_param_bytes),
        ] {
            if needed > limit {
                return Err(Error::past_device_limit(format!(
                    "{entry} asks for {needed} {what}; the device has {limit}"
                )));
            }
        }
        if recipe.params.len() > MAX_PARAM_BYTES {
            return Err(Error::unsupported(format!("{entry} needs more than {MAX_PARAM_BYTES} bytes of parameters")));
        }
        let fits = |at: u32, bytes: usize| at as usize + bytes <= recipe.params.len();
        let sound = |source: PatchSource| match source {
            PatchSource::Output(position) => position < self.call.outputs.len(),
            PatchSource::Fault => true,
            PatchSource::Iteration(of) => of.0 < self.loops.len(),
            PatchSource::Workspace(offset) => offset <= self.workspace,
            PatchSource::Input(position) | PatchSource::Scalar(position, _) | PatchSource::Generator(position) => {
                position < self.call.args.count()
            }
        };
        let patches_fit = recipe.patches.iter().all(|patch| fits(patch.at, patch.source.size()) && sound(patch.source));
        if fits(0, 8) && patches_fit && recipe.spans.iter().all(|span| fits(span.at, 8)) {
            return Ok(());
        }
        Err(misuse(format!("gave {entry} a parameter that is out of range")))
    }
}

fn param_position(spec: &KernelSpec, name: &str) -> Result<usize> {
    let position = spec.params.iter().position(|param| param.name == name);
    position.ok_or_else(|| misuse(format!("asked for {name}, which {} does not declare", spec.name)))
}

impl Recorder for PlanRecorder<'_> {
    fn choose(&mut self, kernel: &str, inputs: &[(&str, usize)], params: &[&str], values: &mut [usize]) -> Result<()> {
        let spec = self.stack.kernels.iter().find(|spec| spec.name == kernel);
        let spec = spec.ok_or_else(|| misuse(format!("asked about {kernel}, which is not a declared kernel")))?;
        let input = |name: &str| {
            let given = inputs.iter().find(|input| input.0 == name).map(|input| input.1 as i64);
            given.ok_or_else(|| misuse(format!("did not give {kernel} its input {name}")))
        };
        let ordered = spec.inputs.iter().map(|name| input(name)).collect::<Result<Vec<_>>>()?;
        let forced = self.request.forced.iter().filter(|forced| forced.kernel == kernel);
        let forced = forced
            .map(|forced| Ok((param_position(spec, &forced.param)?, forced.value)))
            .collect::<Result<Vec<_>>>()?;
        let layers: Vec<_> = self.stack.layers.iter().map(|(_, layer)| &**layer).collect();
        let situation = Situation {
            inputs: &ordered,
            facts: &facts(self.request.device.info(), self.call.dtype()),
            forced: &forced,
        };
        let chosen = choose(spec, &layers, situation).map_err(heuristics_error)?;
        for (name, value) in params.iter().zip(values) {
            let position = param_position(spec, name)?;
            *value = chosen[position].value as usize;
            if let Some(notes) = &mut self.notes {
                let (origin, mut search) = (chosen[position].origin, search(spec, &layers, situation));
                search.when.push(format!("dtype == {}", self.call.dtype()));
                notes.choices.push(Choice {
                    kernel: kernel.to_owned(),
                    inputs: inputs.iter().map(|&(name, value)| (name.to_owned(), value)).collect(),
                    param: (*name).to_owned(),
                    value: chosen[position].value,
                    legal: spec.params[position].legal.clone(),
                    space: search.space.swap_remove(position),
                    when: search.when.join(" and "),
                    kernel_version: spec.version,
                    layer: origin.map_or("forced", |origin| self.stack.layers[origin.layer].0),
                    file: origin.map(|origin| origin.location.file.to_string()).unwrap_or_default(),
                    line: origin.map_or(0, |origin| origin.location.line),
                    rule: origin.map(|origin| origin.text.to_owned()).unwrap_or_default(),
                });
            }
        }
        Ok(())
    }

    fn workspace(&mut self, bytes: usize) -> Result<usize> {
        let offset = self.workspace.next_multiple_of(WORKSPACE_ALIGNMENT.max(self.request.device.info().alignment));
        let end = offset.checked_add(bytes).filter(|&end| end < 1 << 62);
        self.workspace = end.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "the workspace's size overflows"))?;
        Ok(offset)
    }

    fn launch(&mut self, recipe: LaunchRecipe) -> Result<()> {
        self.check(&recipe)?;
        match &mut self.notes {
            Some(notes) => notes.launches.push(LaunchNote {
                source: full_source(self.request.device, &recipe),
                kernel: recipe.entry.into_owned(),
                blocks: recipe.blocks,
                threads: recipe.threads,
                shared_memory: recipe.shared_memory,
            }),
            None => {
                let kernel = cache::load(self.request.device, &recipe)?;
                self.steps.push(Step::Launch(LaunchStep::new(kernel, recipe)));
            }
        }
        Ok(())
    }

    fn op(&mut self, name: &str, args: &[OpArg<'_>], outputs: &[&TensorRef]) -> Result<Vec<TensorRef>> {
        if self.request.depth == MAX_DEPTH {
            return Err(misuse(format!("called {name} from {MAX_DEPTH} ops deep; do they call each other?")));
        }
        let op = registry::op(name)?;
        let wrong = |error: Error| match error.kind() {
            ErrorKind::Unsupported => error,
            // An intermediate result can be wider than any of the call's own tensors.
            _ if error.is_too_large() => Error::new(ErrorKind::OutOfMemory, format!("{name}: {error}")),
            _ => misuse(format!("called {name} wrongly: {error}")),
        };
        let (args, mut operands) = self.caller().arguments(op.schema(), args).map_err(wrong)?;
        let inferred = op.operator().infer(&args).map_err(wrong)?;
        let mut outputs: Vec<_> = outputs.iter().map(|&output| output.clone()).collect();
        if outputs.is_empty() {
            for layout in &inferred {
                let bytes = layout.extent().len();
                outputs
                    .push(TensorRef::new(Memory::Workspace { offset: self.workspace(bytes)?, bytes }, layout.clone()));
            }
        }
        let call = self.caller().call(op.schema(), (args, &operands), &inferred, &outputs).map_err(wrong)?;
        let request = Request { depth: self.request.depth + 1, overrides_only: false, ..self.request };
        let (plan, explanation) = (request.select)(op, request, call).map_err(|error| error.context(name))?;
        self.inner_workspace = self.inner_workspace.max(plan.workspace());
        for (spec, operand) in op.schema().args.iter().zip(&mut operands) {
            if let (ArgKind::Generator, OperandSource::Forward(position)) = (spec.kind, *operand) {
                *operand = self.draw_from(position, plan.counters())?;
            }
        }
        if let Some(notes) = &mut self.notes {
            let repeats = self.loops.iter().fold(1, |product: usize, &count| product.saturating_mul(count));
            notes.calls.push(CallNote { op: op.name(), repeats, after: notes.launches.len(), explanation });
        }
        let locations = outputs.iter().map(|output| output.location).collect();
        self.steps.push(Step::Op(OpStep { name: op.name(), program: plan.program, operands, outputs: locations }));
        Ok(outputs)
    }

    fn begin_loop(&mut self, count: usize) -> Result<Loop> {
        if self.loops.len() == MAX_LOOPS || count == 0 {
            return Err(misuse(format!("began a loop of no iterations, or nested more than {MAX_LOOPS}")));
        }
        self.loops.push(count);
        self.loop_starts.push(self.steps.len());
        Ok(Loop(self.loops.len() - 1))
    }

    fn end_loop(&mut self) -> Result<()> {
        let open = self.loops.pop().zip(self.loop_starts.pop());
        let (count, start) = open.ok_or_else(|| misuse("ended a loop that it did not begin".into()))?;
        let steps = self.steps.split_off(start);
        self.steps.push(Step::Repeat { of: Loop(self.loops.len()), count, steps });
        Ok(())
    }

    fn call(&mut self, step: HostStep) -> Result<()> {
        self.steps.push(Step::Host(step));
        Ok(())
    }
}
