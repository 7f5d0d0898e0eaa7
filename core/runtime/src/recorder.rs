//! Turns a planner's decisions into steps, or into an explanation.

use gemcut_heuristics::{KernelSpec, Situation, choose, search};

use crate::call::Call;
use crate::device::Device;
use crate::dispatch::{Forced, Op};
use crate::error::{Error, ErrorKind, Result, heuristics_error};
use crate::explain::{Choice, Explanation, LaunchNote};
use crate::kernel::{LaunchRecipe, PatchSource};
use crate::kernel_cache::full_source;
use crate::plan::{LaunchStep, MAX_PARAM_BYTES, Step};
use crate::planner::{HostStep, Recorder};
use crate::registry::{Stack, facts};
use crate::value::{Value, View};

const WORKSPACE_ALIGNMENT: usize = 256;

pub(crate) struct PlanRecorder<'a> {
    device: Device,
    call: &'a Call,
    stack: &'a Stack,
    forced: &'a [Forced],
    /// When this is there, launches are noted rather than compiled.
    notes: Option<Explanation>,
    steps: Vec<Step>,
    workspace: usize,
}

fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Registration, format!("the implementation {message}"))
}

impl<'a> PlanRecorder<'a> {
    pub(crate) fn new(device: Device, call: &'a Call, stack: &'a Stack, forced: &'a [Forced], explains: bool) -> Self {
        Self {
            device,
            call,
            stack,
            forced,
            notes: explains.then(Explanation::default),
            steps: Vec::new(),
            workspace: 0,
        }
    }

    pub(crate) fn finish(self) -> Result<(Vec<Step>, usize, Explanation)> {
        let notes = self.notes.unwrap_or_default();
        if self.steps.is_empty() && notes.launches.is_empty() {
            return Err(misuse("accepted the call but planned no step".into()));
        }
        Ok((self.steps, self.workspace, notes))
    }

    fn check(&self, recipe: &LaunchRecipe) -> Result<()> {
        let (entry, limit) = (&recipe.entry, self.device.info().max_threads);
        if !(1..=limit).contains(&recipe.threads) {
            let problem =
                format!("{entry} asks for {} threads in a block; the device allows 1 to {limit}", recipe.threads);
            return Err(Error::unsupported(problem));
        }
        if recipe.params.len() > MAX_PARAM_BYTES {
            return Err(Error::unsupported(format!("{entry} needs more than {MAX_PARAM_BYTES} bytes of parameters")));
        }
        let fits = |at: u32, bytes: usize| at as usize + bytes <= recipe.params.len();
        let sound = |source: PatchSource| match source {
            PatchSource::Output(position) => position < self.call.outputs.len(),
            PatchSource::Fault => true,
            PatchSource::Workspace(offset) => offset <= self.workspace,
            PatchSource::Input(position) | PatchSource::Scalar(position, _) | PatchSource::Generator(position) => {
                position < self.call.args.iter().count()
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
        let forced = self.forced.iter().filter(|forced| forced.kernel == kernel);
        let forced = forced
            .map(|forced| Ok((param_position(spec, &forced.param)?, forced.value)))
            .collect::<Result<Vec<_>>>()?;
        let layers: Vec<_> = self.stack.layers.iter().map(|(_, layer)| &**layer).collect();
        let situation =
            Situation { inputs: &ordered, facts: &facts(self.device.info(), self.call.dtype()), forced: &forced };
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
        let offset = self.workspace.next_multiple_of(WORKSPACE_ALIGNMENT);
        let end = offset.checked_add(bytes).filter(|&end| end < 1 << 62);
        self.workspace = end.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "the workspace's size overflows"))?;
        Ok(offset)
    }

    fn launch(&mut self, recipe: LaunchRecipe) -> Result<()> {
        self.check(&recipe)?;
        match &mut self.notes {
            Some(notes) => notes.launches.push(LaunchNote {
                source: full_source(self.device, &recipe),
                kernel: recipe.entry.into_owned(),
                blocks: recipe.blocks,
                threads: recipe.threads,
            }),
            None => {
                let kernel = self.device.0.kernels.load(self.device, &recipe)?;
                self.steps.push(Step::Launch(LaunchStep::new(kernel, recipe)));
            }
        }
        Ok(())
    }

    fn device(&self) -> Option<Device> {
        Some(self.device)
    }

    fn prepare(&mut self, op: Op, args: &[Value<'_>], outputs: &[View<'_>]) -> Result<usize> {
        let Some(notes) = &mut self.notes else { return Ok(op.plan_into(self.device, args, outputs)?.workspace()) };
        let inner = op.explain_forced(self.device, args, outputs, &[])?;
        for launch in inner.launches {
            if notes.launches.iter().all(|known| known.source != launch.source) {
                notes.launches.push(launch);
            }
        }
        Ok(inner.workspace)
    }

    fn call(&mut self, step: HostStep) -> Result<()> {
        self.steps.push(Step::Host(step));
        Ok(())
    }
}
