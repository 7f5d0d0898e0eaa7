//! A case's tensors, placed on a device.

use gemcut_runtime::{Arg, Buffer, CaseArg, Device, Explanation, Inputs, Layout, OutputForm, Plan, Result};
use gemcut_runtime::{ArgKind, Philox, Stream, Value, View};

use rayon::prelude::*;

use crate::catalog::{Test, mix};
use crate::storage::{POISON, Storage};

/// Where tensors are said to be before they have memory. Each gets its own stretch, so that none overlap.
const PRETEND_STEP: usize = 1 << 48;

pub(crate) struct DeviceTensor {
    pub storage: Storage,
    pub base: *mut u8,
    pub buffer: Option<Buffer>,
}

impl DeviceTensor {
    fn new(storage: Storage, number: usize) -> Self {
        Self { storage, base: std::ptr::without_provenance_mut((number + 1) * PRETEND_STEP), buffer: None }
    }

    pub(crate) fn upload(&mut self, device: Device, bytes: &[u8]) -> Result<()> {
        match &mut self.buffer {
            Some(buffer) => buffer.write(bytes),
            None => Buffer::from_bytes(device, bytes).map(|buffer| self.base = self.buffer.insert(buffer).data()),
        }
    }

    pub(crate) fn download(&self) -> Result<Vec<u8>> {
        // SAFETY: `upload` filled the buffer; a workspace is read only after `reset`.
        self.buffer.as_ref().map_or(Ok(Vec::new()), |buffer| unsafe { buffer.read() })
    }

    fn view(&self, device: Device) -> View<'_> {
        let layout = &self.storage.layout;
        View::new(device, self.base.wrapping_add(self.storage.first), layout.dtype(), layout.shape(), layout.strides())
    }
}

/// A call whose layouts are settled. It can be planned and explained at once, and run after [`Stage::load`].
pub struct Stage<'a> {
    pub(crate) test: &'a Test,
    pub(crate) device: Device,
    pub(crate) tensors: Vec<DeviceTensor>,
    /// Positions in `tensors`, where they follow the inputs unless one is an input.
    pub(crate) outputs: Vec<usize>,
    pub(crate) workspace: Option<DeviceTensor>,
    pub(crate) inputs: Inputs,
    /// Passed in place of the case's own generator.
    pub(crate) generator: Option<Philox>,
    /// Memory that earlier runs used, kept so that later ones get other addresses.
    retired: Vec<Buffer>,
}

impl<'a> Stage<'a> {
    /// Fails if the op refuses the arguments.
    pub fn new(test: &'a Test, device: Device) -> Result<Self> {
        let mut stage = Self {
            test,
            device,
            tensors: Vec::new(),
            outputs: Vec::new(),
            workspace: None,
            inputs: Inputs::default(),
            generator: None,
            retired: Vec::new(),
        };
        for arg in &test.case.args {
            if let CaseArg::Tensor(input) = arg {
                stage.add(Storage::of(input)?);
            }
        }
        let (args, outputs) = test.op.check(device, &stage.args())?;
        let tensors: Vec<_> = (0..args.count()).filter(|&position| args.get_tensor(position).is_some()).collect();
        let updated = |output| test.op.schema().updated_by(output).find_map(|arg| tensors.binary_search(&arg).ok());
        stage.inputs.args = args;
        for (position, layout) in outputs.into_iter().enumerate() {
            let slot = match (test.case.outputs, updated(position)) {
                (OutputForm::InPlace(input), _) if position == 0 => input,
                (OutputForm::Updated, Some(input)) => input,
                (OutputForm::Given(arrangement), _) => {
                    stage.add(Storage::arranged(layout.dtype(), layout.shape(), arrangement)?)
                }
                _ => stage.add(Storage::new(layout)),
            };
            stage.outputs.push(slot);
        }
        Ok(stage)
    }

    fn add(&mut self, storage: Storage) -> usize {
        self.tensors.push(DeviceTensor::new(storage, self.tensors.len()));
        self.tensors.len() - 1
    }

    /// The arguments, as a host passes them.
    pub fn args(&self) -> Vec<Value<'_>> {
        let mut views = self.tensors.iter().map(|tensor| tensor.view(self.device));
        let value = |arg: &'a CaseArg| match arg {
            CaseArg::Ints(values) => Value::Ints(values),
            CaseArg::Plain(Value::Generator(state)) => Value::Generator(self.generator.unwrap_or(*state)),
            CaseArg::Plain(value) => *value,
            _ => views.next().map_or(Value::None, Value::Tensor),
        };
        self.test.case.args.iter().map(value).collect()
    }

    /// The outputs.
    pub fn output_views(&self) -> Vec<View<'_>> {
        self.outputs.iter().map(|&slot| self.tensors[slot].view(self.device)).collect()
    }

    fn given_outputs(&self) -> Vec<View<'_>> {
        if self.test.case.outputs == OutputForm::Inferred { Vec::new() } else { self.output_views() }
    }

    /// Plans without compiling.
    pub fn explain(&self, forced: &[gemcut_runtime::Forced]) -> Result<Explanation> {
        self.test.op.explain_forced(
            self.device,
            &self.args(),
            &self.given_outputs(),
            &[&self.test.case.pinned, forced].concat(),
        )
    }

    /// Plans past the cache.
    pub fn plan(&self, forced: &[gemcut_runtime::Forced]) -> Result<Plan> {
        self.test.op.plan_forced(
            self.device,
            &self.args(),
            &self.given_outputs(),
            &[&self.test.case.pinned, forced].concat(),
        )
    }

    /// Plans each set of values, compiling side by side.
    pub fn plan_each(&self, candidates: &[Vec<gemcut_runtime::Forced>]) -> Vec<Result<Plan>> {
        let (op, device, args, outputs) = (self.test.op, self.device, self.args(), self.given_outputs());
        candidates.par_iter().map(|forced| op.plan_forced(device, &args, &outputs, forced)).collect()
    }

    /// The device memory that its tensors take.
    pub fn bytes(&self) -> usize {
        self.tensors.iter().map(|tensor| tensor.storage.bytes()).sum()
    }

    /// Draws the inputs' values, and copies them to the device.
    pub fn load(&mut self) -> Result<()> {
        for (position, checked) in self.inputs.args.clone().iter().enumerate() {
            let Some(spec) = self.test.op.schema().arg_at(position) else { break };
            let value = match (self.test.case.args.get(position), checked) {
                (Some(CaseArg::Tensor(input)), Arg::Tensor(_)) => {
                    let tensor = &mut self.tensors[self.inputs.tensors.len()];
                    let sample =
                        tensor.storage.fill(input, mix(self.test.seed() ^ position as u64), &self.inputs.tensors)?;
                    tensor.upload(self.device, sample.bytes())?;
                    self.inputs.tensors.push(sample);
                    continue;
                }
                (Some(CaseArg::Plain(Value::None)) | None, _) => spec.default,
                (Some(CaseArg::Plain(value)), _) => *value,
                _ => continue,
            };
            if let (ArgKind::Scalar | ArgKind::Operand, Some((number, _))) = (spec.kind.item(), value.number()) {
                self.inputs.scalars.push(number);
                self.inputs.scalar_positions.push(position);
            } else if let Value::Generator(state) = value {
                // SAFETY: a case's generator is not on a device.
                self.inputs.generator = unsafe { state.resolve() };
            }
        }
        Ok(())
    }

    /// Moves every tensor to a new address, and the generator into device memory, as a graph's replay has it.
    pub(crate) fn relocate(&mut self) -> Result<()> {
        self.retired.extend(self.workspace.take().and_then(|workspace| workspace.buffer));
        for (slot, tensor) in self.tensors.iter_mut().enumerate() {
            if let Some(mut old) = tensor.buffer.take() {
                old.write(&tensor.storage.poisoned(POISON)?)?;
                self.retired.push(old);
            }
            self.inputs.tensors.get(slot).map_or(Ok(()), |input| tensor.upload(self.device, input.bytes()))?;
        }
        let (seed, offset) = self.inputs.generator;
        let words =
            Buffer::from_bytes(self.device, [seed, offset.wrapping_sub(4)].map(u64::to_ne_bytes).as_flattened())?;
        self.generator = Some(Philox::on_device(words.data().cast(), words.data().wrapping_add(8).cast(), 4));
        self.retired.push(words);
        Ok(())
    }

    /// Makes a workspace for `plan` and leaves it unwritten, since it may have gigabytes.
    pub fn new_workspace(&mut self, plan: &Plan) -> Result<()> {
        let scratch = Storage::new(Layout::contiguous("workspace", gemcut_runtime::DType::U8, &[plan.workspace()])?);
        self.workspace = None;
        let buffer = Buffer::new(self.device, scratch.bytes())?;
        self.workspace = Some(DeviceTensor { storage: scratch, base: buffer.data(), buffer: Some(buffer) });
        Ok(())
    }

    /// Fills the outputs and the workspace with `poison`, or an output that is an input with that input.
    pub(crate) fn reset(&mut self, plan: &Plan, poison: u8) -> Result<()> {
        self.new_workspace(plan)?;
        if let Some(workspace) = &mut self.workspace {
            workspace.upload(self.device, &workspace.storage.poisoned(poison)?)?;
        }
        for &slot in &self.outputs {
            let tensor = &mut self.tensors[slot];
            match self.inputs.tensors.get(slot) {
                Some(input) => tensor.upload(self.device, input.bytes())?,
                None => tensor.upload(self.device, &tensor.storage.poisoned(poison)?)?,
            }
        }
        Ok(())
    }

    /// Queues `plan` on the default stream.
    ///
    /// # Safety
    /// The stage has been through [`check`](crate::check), and `plan` came from it and has its workspace.
    pub unsafe fn run(&self, plan: &Plan) -> Result<()> {
        let outputs: Vec<_> = self.output_views().iter().map(|view| view.data).collect();
        // SAFETY: passed on from the caller.
        unsafe { self.run_into(plan, &outputs) }
    }

    /// The same, waiting for it.
    ///
    /// # Safety
    /// As for [`Stage::run`].
    pub(crate) unsafe fn run_and_wait(&self, plan: &Plan) -> Result<()> {
        let outputs: Vec<_> = self.output_views().iter().map(|view| view.data).collect();
        // SAFETY: the stage owns all of this memory, laid out as it was planned.
        unsafe { plan.run_and_wait(&self.args(), &outputs, self.workspace_address(), Stream::DEFAULT) }
    }

    fn workspace_address(&self) -> *mut u8 {
        self.workspace.as_ref().map_or(std::ptr::null_mut(), |workspace| workspace.view(self.device).data)
    }

    /// Queues it into other memory.
    ///
    /// # Safety
    /// As for [`Stage::run`], and `outputs` are as `plan` lays them out.
    pub unsafe fn run_into(&self, plan: &Plan, outputs: &[*mut u8]) -> Result<()> {
        // SAFETY: the stage owns all of this memory, laid out as it was planned.
        unsafe { plan.run(&self.args(), outputs, self.workspace_address(), Stream::DEFAULT) }
    }
}
