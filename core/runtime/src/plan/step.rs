//! The steps of a plan, and running each.

use std::borrow::Cow;
use std::mem::MaybeUninit;

use gemcut_abi::GemcutOperand as Operand;
use smallvec::SmallVec;

use crate::call::tensor_ref::Memory;
use crate::call::tensor_ref::{Location, Loop, MAX_LOOPS};
use crate::call::value::{Philox, Value};
use crate::device::driver::{KernelHandle, Launch, Span, Stream};
use crate::device::handle::Device;
use crate::kernel::builder::{LaunchRecipe, Patch, PatchSource, scalar_bytes};
use crate::types::dtype::Scalar;
use crate::types::error::Result;

/// The most bytes of parameters on any device.
pub(crate) const MAX_PARAM_BYTES: usize = 4096;

/// A step that runs on the calling thread: a CPU kernel, or a call into a vendor's library.
pub(crate) type HostStep = Box<dyn Fn(&Invocation<'_>) -> Result<()> + Send + Sync>;

pub(crate) enum Step {
    Launch(LaunchStep),
    Host(HostStep),
    Op(OpStep),
    Repeat { of: Loop, count: usize, steps: Vec<Step> },
}

impl Step {
    /// Whether it takes a fault record. `on_host` is whether a host's step does.
    pub(crate) fn checks_indices(&self, on_host: bool) -> bool {
        match self {
            Self::Launch(launch) => launch.patches.iter().any(|patch| matches!(patch.source, PatchSource::Fault)),
            Self::Host(_) => on_host,
            Self::Op(op) => op.program.checks_indices,
            Self::Repeat { steps, .. } => steps.iter().any(|step| step.checks_indices(on_host)),
        }
    }
}

/// What a planner made of one call.
#[derive(Default)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    /// In bytes, with that of the ops which it calls.
    pub workspace: usize,
    /// Where the workspace of those ops starts. They run one after another, so they share it.
    pub inner_workspace: usize,
    /// The counters of the random stream that those ops use between them.
    pub counters: u64,
    /// Whether a step, its own or an inner op's, takes a fault record.
    pub checks_indices: bool,
}

impl Program {
    /// # Safety
    /// The invocation has the planned tensors, and its `fault` is null or a record on the device.
    #[inline]
    pub(crate) unsafe fn run(&self, device: Device, invocation: &Invocation<'_>) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.run_steps(&self.steps, device, invocation) }
    }

    /// # Safety
    /// As for [`Program::run`].
    unsafe fn run_steps(&self, steps: &[Step], device: Device, outer: &Invocation<'_>) -> Result<()> {
        // SAFETY: passed on from the caller. The recorder has checked that an inner op's tensors lie within the outer's.
        steps.iter().try_for_each(|step| unsafe {
            match step {
                Step::Launch(launch) => launch.run(device, outer),
                Step::Host(step) => step(outer),
                Step::Op(op) => op.run(device, outer, outer.workspace.wrapping_add(self.inner_workspace)),
                Step::Repeat { of, count, steps } => (0..*count).try_for_each(|iteration| {
                    let mut iterations = outer.iterations;
                    iterations[of.0] = iteration;
                    self.run_steps(steps, device, &Invocation { iterations, ..*outer })
                }),
            }
        })
    }

    /// Its launches and those of the ops that it calls.
    pub(crate) fn launches(&self) -> Vec<&LaunchStep> {
        fn within(steps: &[Step]) -> Vec<&LaunchStep> {
            let launches = steps.iter().flat_map(|step| match step {
                Step::Launch(launch) => vec![launch],
                Step::Host(_) => Vec::new(),
                Step::Op(op) => op.program.launches(),
                Step::Repeat { steps, .. } => within(steps),
            });
            launches.collect()
        }
        within(&self.steps)
    }
}

/// Where an inner op's argument gets its address or its value.
#[derive(Clone, Copy)]
pub(crate) enum OperandSource {
    Tensor(Location),
    Fixed(Operand),
    Forward(usize),
    Counter {
        of: Loop,
        start: i64,
        step: i64,
    },
    /// The caller's generator, moved on by `skipped` counters, and by `steps` in each iteration of each loop.
    Generator {
        position: usize,
        skipped: u64,
        steps: [u64; MAX_LOOPS],
    },
}

// SAFETY: a fixed operand is never a tensor, so its pointer is null.
unsafe impl Send for OperandSource {}
// SAFETY: as above.
unsafe impl Sync for OperandSource {}

/// A call of another op.
pub(crate) struct OpStep {
    pub name: &'static str,
    pub program: Program,
    pub operands: Vec<OperandSource>,
    pub outputs: Vec<Location>,
}

impl OpStep {
    /// # Safety
    /// As for [`Program::run`], and `workspace` has room for this op's.
    unsafe fn run(&self, device: Device, outer: &Invocation<'_>, workspace: *mut u8) -> Result<()> {
        let address = |location: &Location| {
            let travelled = location.steps.iter().zip(outer.iterations).map(|(step, count)| step * count as isize);
            outer.address(location.memory).wrapping_offset(location.offset + travelled.sum::<isize>())
        };
        let resolve = |source: &OperandSource| match *source {
            OperandSource::Tensor(location) => Operand { data: address(&location).cast(), ..operand(&Value::None) },
            OperandSource::Fixed(operand) => operand,
            OperandSource::Forward(position) => outer.operands[position],
            OperandSource::Generator { position, skipped, steps } => {
                let travelled = steps.iter().zip(outer.iterations).map(|(step, count)| step * count as u64);
                let mut operand = outer.operands[position];
                operand.generator.offset = operand.generator.offset.wrapping_add(skipped + travelled.sum::<u64>());
                operand
            }
            OperandSource::Counter { of, start, step } => {
                operand(&Value::Int(start.wrapping_add(step.wrapping_mul(outer.iterations[of.0] as i64))))
            }
        };
        let operands: SmallVec<[_; 12]> = self.operands.iter().map(resolve).collect();
        let outputs: SmallVec<[_; 4]> = self.outputs.iter().map(address).collect();
        let inner = Invocation::new(&operands, &outputs, workspace, outer.stream, outer.device, outer.fault);
        // SAFETY: passed on from the caller.
        unsafe { self.program.run(device, &inner) }.map_err(|error| error.context(self.name))
    }
}

#[inline]
pub(crate) fn operand(value: &Value<'_>) -> Operand {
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
    pub(crate) fault: *mut u8,
    /// The present iteration of each open loop.
    iterations: [usize; MAX_LOOPS],
}

// SAFETY: it only hands out addresses; following them takes `unsafe`.
unsafe impl Sync for Invocation<'_> {}

impl<'a> Invocation<'a> {
    #[inline]
    pub(crate) fn new(
        operands: &'a [Operand],
        outputs: &'a [*mut u8],
        workspace: *mut u8,
        stream: Stream,
        device: usize,
        fault: *mut u8,
    ) -> Self {
        Self { operands, outputs, workspace, stream, device, fault, iterations: [0; MAX_LOOPS] }
    }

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

    /// Where on the device an op that takes indices records one that is out of range, for a later wait to report: one
    /// more than the argument's position, the index and the size. If it is null, fail the step or trap instead.
    pub fn fault(&self) -> *mut [i64; 3] {
        self.fault.cast()
    }

    /// The device's ordinal.
    pub fn device(&self) -> usize {
        self.device
    }
}

pub(crate) struct LaunchStep {
    kernel: KernelHandle,
    pub entry: Cow<'static, str>,
    params: Vec<u8>,
    patches: Vec<Patch>,
    spans: Vec<Span>,
    blocks: usize,
    threads: u32,
    shared_memory: Option<usize>,
    dynamic_shared_memory: usize,
}

impl LaunchStep {
    /// The recorder has checked that the parameters fit and that every patch lies within them.
    pub(crate) fn new(kernel: KernelHandle, recipe: LaunchRecipe) -> Self {
        let LaunchRecipe {
            entry, params, patches, spans, blocks, threads, shared_memory, dynamic_shared_memory, ..
        } = recipe;
        Self {
            kernel,
            entry,
            params,
            patches,
            spans,
            blocks,
            threads: threads as u32,
            shared_memory,
            dynamic_shared_memory,
        }
    }

    /// # Safety
    /// As for [`Program::run`].
    unsafe fn run(&self, device: Device, invocation: &Invocation<'_>) -> Result<()> {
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
                PatchSource::Fault => put(&invocation.fault.expose_provenance().to_ne_bytes()),
                PatchSource::Iteration(of) => put(&(invocation.iterations[of.0] as u64).to_ne_bytes()),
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
            let Self { shared_memory, dynamic_shared_memory, .. } = *self;
            let launch = Launch { shared_memory, dynamic_shared_memory, ..launch };
            // SAFETY: the parameters were laid out with the kernel's source, and the caller vouches for the memory.
            unsafe { device.driver().launch(device.ordinal(), &launch) }
                .map_err(|error| error.context(format_args!("kernel {}", self.entry)))?;
            first += blocks;
        }
        Ok(())
    }
}
