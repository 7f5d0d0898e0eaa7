//! A plan, and running it.

use std::borrow::Cow;
use std::fmt;
use std::mem::MaybeUninit;

use gemcut_abi::GemcutOperand as Operand;
use smallvec::SmallVec;

use crate::call::{Call, filled, miscount};
use crate::device::{Buffer, Device};
use crate::dispatch::Op;
use crate::driver::{KernelHandle, Launch, Span, Stream};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::kernel::{Fault, LaunchRecipe, Memory, Patch, PatchSource, scalar_bytes};
use crate::layout::{ALIGNMENT, Layout};
use crate::planner::HostStep;
use crate::value::{Philox, Value, View};

/// What CUDA and HIP allow a kernel's parameters.
pub(crate) const MAX_PARAM_BYTES: usize = 4096;

pub(crate) enum Step {
    Launch(LaunchStep),
    Host(HostStep),
}

/// How one call runs. It is immutable and holds no data pointer, so any thread may run it on any matching tensors.
pub struct Plan {
    op: Op,
    device: Device,
    steps: Vec<Step>,
    counters: u64,
    pub(crate) call: Call,
    pub(crate) implementation: String,
    pub(crate) workspace: usize,
}

impl Plan {
    pub(crate) fn new(
        op: Op,
        device: Device,
        call: Call,
        implementation: String,
        steps: Vec<Step>,
        workspace: usize,
    ) -> Self {
        let counters = op.operator().counters(&call.args, &call.outputs);
        Self { op, device, steps, counters, call, implementation, workspace }
    }

    /// The outputs that `run` writes.
    pub fn outputs(&self) -> &[Layout] {
        &self.call.outputs
    }

    /// The bytes of scratch memory that `run` needs.
    pub fn workspace(&self) -> usize {
        self.workspace
    }

    /// How far a generator's offset must advance after each run.
    pub fn counters(&self) -> u64 {
        self.counters
    }

    /// The name of the override that took the call, or `portable`.
    pub fn implementation(&self) -> &str {
        &self.implementation
    }

    /// The names of the kernels that it launches.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| if let Step::Launch(launch) = step { Some(&*launch.entry) } else { None })
    }

    /// Fails unless `args` and `outputs` meet the first condition of [`run`](Self::run). It reads no tensor's data.
    pub fn check(&self, args: &[Value<'_>], outputs: &[View<'_>]) -> Result<()> {
        self.call
            .check_repeat(self.op.schema(), self.device, args, outputs)
            .map_err(|error| error.context(self.op.name()))
    }

    /// Queues the call on `stream`. It allocates no device memory and does not wait, so a graph can capture it.
    ///
    /// An index that is out of range touches no memory. On a device that shares the host's memory it is an error here.
    /// Elsewhere the kernel traps, which fails the stream's next wait; [`run_and_wait`](Self::run_and_wait) is gentler.
    ///
    /// # Safety
    /// - `args` and `outputs` differ from those that were planned only in run-time scalars, generator states and
    ///   addresses, and the addresses are as aligned and as free of overlap as the planned ones were.
    /// - Every tensor, and [`workspace`](Self::workspace) bytes at `workspace`, are valid on the plan's device and
    ///   are not written by anything else until the work is done; nor are the outputs and the workspace read.
    /// - `stream` belongs to the plan's device.
    pub unsafe fn run(
        &self,
        args: &[Value<'_>],
        outputs: &[*mut u8],
        workspace: *mut u8,
        stream: Stream,
    ) -> Result<()> {
        let mut fault = Fault::default();
        let record = if self.device.info().shares_host_memory { (&raw mut fault).cast() } else { std::ptr::null_mut() };
        // SAFETY: passed on from the caller. Such a device has finished with the record when this returns.
        unsafe { self.queue(args, outputs, workspace, stream, record) }?;
        self.report(fault)
    }

    /// Runs the call and waits for it. An index that is out of range is an error, and leaves the device usable.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_and_wait(
        &self,
        args: &[Value<'_>],
        outputs: &[*mut u8],
        workspace: *mut u8,
        stream: Stream,
    ) -> Result<()> {
        let (device, checks) =
            (self.device, |step: &Step| matches!(step, Step::Launch(launch) if launch.checks_indices()));
        // SAFETY: passed on from the caller. The record is written before it is read, and outlives the wait.
        unsafe {
            let wait = || device.driver().synchronize(device.ordinal(), stream).map_err(|error| error.context(device));
            if device.info().shares_host_memory || !self.steps.iter().any(checks) {
                return self.run(args, outputs, workspace, stream).and(wait());
            }
            let record = Buffer::from_bytes(device, &[0; size_of::<Fault>()])?;
            self.queue(args, outputs, workspace, stream, record.data()).and(wait())?;
            self.report(record.read()?.as_ptr().cast::<Fault>().read_unaligned())
        }
    }

    #[inline]
    fn report(&self, Fault { argument, index, size }: Fault) -> Result<()> {
        let Some(position) = (argument as usize).checked_sub(1) else { return Ok(()) };
        let name = self.op.schema().arg_at(position).map_or("index", |spec| spec.name);
        Err(Error::bad_index(name, index, size as usize).context(format_args!("{} on {}", self.op.name(), self.device)))
    }

    /// # Safety
    /// As for [`run`](Self::run), and `fault` is null or a record on the device.
    #[inline]
    unsafe fn queue(
        &self,
        args: &[Value<'_>],
        outputs: &[*mut u8],
        workspace: *mut u8,
        stream: Stream,
        fault: *mut u8,
    ) -> Result<()> {
        self.check_memory(outputs, workspace).map_err(|error| error.context(self.op.name()))?;
        let mut operands = SmallVec::<[Operand; 12]>::new();
        for (_, value) in filled(self.op.schema(), args) {
            operands.push(operand(value));
        }
        let invocation = Invocation { operands: &operands, outputs, workspace, stream, device: self.device.ordinal() };
        let run = |step: &Step| match step {
            Step::Host(step) => step(&invocation),
            // SAFETY: the caller vouches for the memory and the stream.
            Step::Launch(launch) => unsafe { launch.run(self.device, &invocation, fault) },
        };
        self.steps
            .iter()
            .try_for_each(run)
            .map_err(|error| error.context(format_args!("{} on {}", self.op.name(), self.device)))
    }

    fn check_memory(&self, outputs: &[*mut u8], workspace: *mut u8) -> Result<()> {
        if outputs.len() != self.outputs().len() {
            return Err(miscount("outputs", self.outputs().len(), outputs.len()));
        }
        let check =
            |name: &str, data: *mut u8, alignment: usize| match data.is_null() || data.addr() & (alignment - 1) != 0 {
                true => Err(Error::invalid(name, format!("must be memory that is aligned to {alignment} bytes"))),
                false => Ok(()),
            };
        for ((layout, &data), name) in self.outputs().iter().zip(outputs).zip(&self.op.schema().outputs) {
            check(name, data, layout.alignment())
                .or_else(|error| if layout.numel() == 0 { Ok(()) } else { Err(error) })?;
        }
        if self.workspace == 0 { Ok(()) } else { check("workspace", workspace, ALIGNMENT) }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {} with {}", self.op.name(), self.device, self.implementation)
    }
}

#[inline]
fn operand(value: &Value<'_>) -> Operand {
    let none = Operand { data: std::ptr::null_mut(), integer: 0, real: 0.0, is_real: 0, generator: Default::default() };
    match *value {
        Value::Tensor(view) => Operand { data: view.data.cast(), ..none },
        Value::Int(integer) => Operand { integer, real: integer as f64, ..none },
        Value::Bool(truth) => Operand { integer: truth.into(), real: u8::from(truth).into(), ..none },
        Value::Float(real) => Operand { integer: real as i64, real, is_real: 1, ..none },
        Value::Generator(state) => Operand { generator: state.0, ..none },
        _ => none,
    }
}

/// One run of a plan, as a step sees it. The memory is valid as the planned layouts describe it.
#[derive(Debug)]
pub struct Invocation<'a> {
    pub(crate) operands: &'a [Operand],
    pub(crate) outputs: &'a [*mut u8],
    pub(crate) workspace: *mut u8,
    pub(crate) stream: Stream,
    pub(crate) device: usize,
}

// SAFETY: it only hands out addresses; following them takes `unsafe`.
unsafe impl Sync for Invocation<'_> {}

impl Invocation<'_> {
    /// The address of `memory` on the device.
    #[inline]
    pub fn address(&self, memory: Memory) -> *mut u8 {
        match memory {
            Memory::Input(position) => self.operands[position].data.cast(),
            Memory::Output(position) => self.outputs[position],
            Memory::Workspace { offset, .. } => self.workspace.wrapping_add(offset),
        }
    }

    /// The number at `position`, which is a [`Scalar`](crate::ArgKind::Scalar) or an [`Operand`](crate::ArgKind::Operand).
    pub fn scalar(&self, position: usize) -> Scalar {
        let operand = &self.operands[position];
        if operand.is_real == 0 { Scalar::Int(operand.integer) } else { Scalar::Float(operand.real) }
    }

    /// The generator argument at `position`.
    pub fn generator(&self, position: usize) -> Philox {
        Philox(self.operands[position].generator)
    }

    /// The stream on which to queue the work.
    pub fn stream(&self) -> Stream {
        self.stream
    }

    /// The device's ordinal.
    pub fn device(&self) -> usize {
        self.device
    }
}

pub(crate) struct LaunchStep {
    kernel: KernelHandle,
    entry: Cow<'static, str>,
    params: Vec<u8>,
    patches: Vec<Patch>,
    spans: Vec<Span>,
    blocks: usize,
    threads: u32,
}

impl LaunchStep {
    /// The recorder has checked that the parameters fit and that every patch lies within them.
    pub(crate) fn new(kernel: KernelHandle, recipe: LaunchRecipe) -> Self {
        let LaunchRecipe { entry, params, patches, spans, blocks, threads, .. } = recipe;
        Self { kernel, entry, params, patches, spans, blocks, threads: threads as u32 }
    }

    fn checks_indices(&self) -> bool {
        self.patches.iter().any(|patch| matches!(patch.source, PatchSource::Fault))
    }

    /// # Safety
    /// As for [`Plan::queue`].
    unsafe fn run(&self, device: Device, invocation: &Invocation<'_>, fault: *mut u8) -> Result<()> {
        let mut storage = MaybeUninit::<[u64; MAX_PARAM_BYTES / 8]>::uninit();
        // SAFETY: the parameters fit in `storage`, and the slice covers only what was just written.
        let params = unsafe {
            storage.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(self.params.as_ptr(), self.params.len());
            std::slice::from_raw_parts_mut(storage.as_mut_ptr().cast::<u8>(), self.params.len())
        };
        for patch in &self.patches {
            let mut put = |bytes: &[u8]| params[patch.at as usize..][..bytes.len()].copy_from_slice(bytes);
            let address = |memory| invocation.address(memory).expose_provenance().to_ne_bytes();
            match patch.source {
                PatchSource::Input(position) => put(&address(Memory::Input(position))),
                PatchSource::Output(position) => put(&address(Memory::Output(position))),
                PatchSource::Workspace(offset) => put(&address(Memory::Workspace { offset, bytes: 0 })),
                PatchSource::Fault => put(&fault.expose_provenance().to_ne_bytes()),
                PatchSource::Scalar(position, dtype) => {
                    put(&scalar_bytes(dtype, invocation.scalar(position))[..dtype.size()])
                }
                PatchSource::Generator(position) => {
                    // SAFETY: `Philox` is four words with no padding.
                    put(&unsafe { std::mem::transmute::<Philox, [u8; 32]>(invocation.generator(position)) })
                }
            }
        }
        let mut first = 0;
        while first < self.blocks {
            let blocks = device.info().max_blocks.min(self.blocks - first);
            params[..8].copy_from_slice(&(first as u64).to_ne_bytes());
            let launch =
                Launch::new(self.kernel, [blocks as u32, self.threads], params, &self.spans, invocation.stream);
            // SAFETY: the parameters were laid out with the kernel's source, and the caller vouches for the memory.
            unsafe { device.driver().launch(device.ordinal(), &launch) }
                .map_err(|error| error.context(format_args!("kernel {}", self.entry)))?;
            first += blocks;
        }
        Ok(())
    }
}
