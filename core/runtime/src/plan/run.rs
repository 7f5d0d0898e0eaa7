//! A plan, and running it.

use std::fmt;

use smallvec::SmallVec;

use crate::call::check::{Call, filled, miscount};
use crate::call::schema::{ArgKind, Schema};
use crate::call::value::{Value, View};
use crate::device::buffer::Buffer;
use crate::device::driver::{Direction, Stream};
use crate::device::faults::{Fault, Source};
use crate::device::handle::Device;
use crate::plan::step::{Invocation, Program, Step, operand};
use crate::types::error::{Error, Result};
use crate::types::layout::{ALIGNMENT, Layout, MAX_RANK};

/// How one call runs. It is immutable and holds no data pointer, so any thread may run it on any matching tensors.
pub struct Plan {
    pub(crate) schema: &'static Schema,
    pub(crate) device: Device,
    pub(crate) counters: u64,
    pub(crate) call: Call,
    pub(crate) implementation: String,
    pub(crate) program: Program,
}

impl Plan {
    /// The outputs that `run` writes.
    pub fn outputs(&self) -> &[Layout] {
        &self.call.outputs
    }

    /// The bytes of scratch memory that `run` needs.
    pub fn workspace(&self) -> usize {
        self.program.workspace
    }

    /// How far a generator's offset must advance after each run.
    pub fn counters(&self) -> u64 {
        self.counters
    }

    /// The name of the override that took the call, `portable` or `composition`.
    pub fn implementation(&self) -> &str {
        &self.implementation
    }

    /// The names of the kernels that it launches.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.program.launches().into_iter().map(|launch| &*launch.entry)
    }

    /// Fails unless `args` and `outputs` meet the first condition of [`run`](Self::run). It reads no tensor's data.
    pub fn check(&self, args: &[Value<'_>], outputs: &[View<'_>]) -> Result<()> {
        self.call.check_repeat(self.schema, self.device, args, outputs).map_err(|error| error.context(self.schema.name))
    }

    /// Queues the call on `stream`. It allocates no device memory and does not wait, so a graph can capture it.
    ///
    /// An index that is out of range touches no memory. If the run is still pending on return and the device
    /// [can trap](crate::DeviceInfo::can_trap), the kernel does, which fails the stream's next wait. Otherwise this is
    /// [`run_without_trap`](Self::run_without_trap).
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
        // SAFETY: passed on from the caller.
        unsafe {
            match self.device.info().can_trap && !self.device.finishes_on_return(stream) {
                true => self.queue(args, outputs, workspace, stream, std::ptr::null_mut()),
                false => self.run_without_trap(args, outputs, workspace, stream),
            }
        }
    }

    /// As [`run`](Self::run), but a bad index never traps. It is an error here if the run has finished on return, and
    /// otherwise at the next [synchronisation](Device::synchronize_stream). The device stays usable.
    ///
    /// The first run on a device that checks indices allocates the records for that, and waits.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline]
    pub unsafe fn run_without_trap(
        &self,
        args: &[Value<'_>],
        outputs: &[*mut u8],
        workspace: *mut u8,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller. A record on the stack is given only to a run that has finished on return.
        unsafe {
            let queue = |record| self.queue(args, outputs, workspace, stream, record);
            if !self.program.checks_indices {
                return queue(std::ptr::null_mut());
            }
            if !self.device.finishes_on_return(stream) {
                let op = (self.schema.name, self.has_own_kernels());
                return self.device.with_fault_record(op, || self.fault_source(), stream, queue);
            }
            let mut fault = Fault::default();
            queue((&raw mut fault).cast())?;
            self.report(fault)
        }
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
        let device = self.device;
        // SAFETY: passed on from the caller. The record is written before it is read, and outlives the wait.
        unsafe {
            if !self.program.checks_indices || device.finishes_on_return(stream) {
                return self.run(args, outputs, workspace, stream).and(device.synchronize_stream(stream));
            }
            // A record of its own, so that the error cannot go to another thread.
            let (record, mut fault) = (Buffer::new(device, size_of::<Fault>())?, Fault::default());
            let cleared = device.memset(record.data(), 0, record.size(), stream);
            let queued = cleared.and_then(|()| self.queue(args, outputs, workspace, stream, record.data()));
            queued.and(device.synchronize_stream(stream))?;
            device.copy(Direction::DeviceToHost, (&raw mut fault).cast(), record.data(), record.size(), stream)?;
            self.report(fault)
        }
    }

    #[inline]
    fn report(&self, fault: Fault) -> Result<()> {
        if fault.is_set() { Err(fault.error(&self.fault_source(), self.device)) } else { Ok(()) }
    }

    /// Whether any index that is checked is one of this op's own arguments.
    fn has_own_kernels(&self) -> bool {
        self.program.steps.iter().all(|step| match step {
            Step::Launch(_) | Step::Host(_) => true,
            Step::Op(inner) => !inner.program.checks_indices,
            Step::Repeat { .. } => false,
        })
    }

    fn fault_source(&self) -> Source {
        // An inner op's kernel counts that op's arguments. A list has an index for each dimension at most.
        let count = if self.has_own_kernels() { self.schema.args.len() + MAX_RANK } else { 0 };
        let arguments = (0..count).map_while(|position| self.schema.arg_at(position)).map(|spec| spec.name).collect();
        let draws =
            self.schema.checked.is_some() && self.schema.args.iter().any(|spec| spec.kind == ArgKind::Generator);
        Source { op: self.schema.name, arguments, checked: self.schema.checked.unwrap_or("index"), draws }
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
        self.check_memory(outputs, workspace).map_err(|error| error.context(self.schema.name))?;
        let mut operands = SmallVec::<[_; 12]>::new();
        for (_, value) in filled(self.schema, args) {
            operands.push(operand(value));
        }
        let invocation = Invocation::new(&operands, outputs, workspace, stream, self.device.ordinal(), fault);
        // SAFETY: the caller vouches for the memory and the stream.
        unsafe { self.program.run(self.device, &invocation) }
            .map_err(|error| error.context(format_args!("{} on {}", self.schema.name, self.device)))
    }

    fn check_memory(&self, outputs: &[*mut u8], workspace: *mut u8) -> Result<()> {
        if outputs.len() != self.outputs().len() {
            return Err(miscount("outputs", self.outputs().len(), outputs.len()));
        }
        let is_aligned = |data: *mut u8, alignment: usize| !data.is_null() && data.addr() & (alignment - 1) == 0;
        let misaligned = |name: &str, alignment| {
            Err(Error::invalid(name, format!("must be memory that is aligned to {alignment} bytes")))
        };
        for (position, (layout, &data)) in self.outputs().iter().zip(outputs).enumerate() {
            if !is_aligned(data, layout.alignment()) && layout.numel() > 0 {
                return misaligned(&self.schema.output_name(position), layout.alignment());
            }
        }
        if self.workspace() == 0 || is_aligned(workspace, ALIGNMENT) {
            Ok(())
        } else {
            misaligned("workspace", ALIGNMENT)
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {} with {}", self.schema.name, self.device, self.implementation)
    }
}
