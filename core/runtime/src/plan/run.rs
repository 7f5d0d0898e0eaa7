//! A plan, and running it.

use std::fmt;

use smallvec::SmallVec;

use crate::call::check::{Call, filled, miscount};
use crate::call::schema::Schema;
use crate::call::value::{Value, View};
use crate::device::buffer::Buffer;
use crate::device::driver::Stream;
use crate::device::handle::Device;
use crate::kernel::builder::Fault;
use crate::plan::step::{Invocation, Program, Step, operand};
use crate::types::error::{Error, Result};
use crate::types::layout::{ALIGNMENT, Layout};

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
        let device = self.device;
        // SAFETY: passed on from the caller. The record is written before it is read, and outlives the wait.
        unsafe {
            let wait = || device.driver().synchronize(device.ordinal(), stream).map_err(|error| error.context(device));
            if device.info().shares_host_memory || !self.program.launches().iter().any(|launch| launch.checks_indices())
            {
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
        // An inner op's kernel counts that op's arguments.
        let is_own = self.program.steps.iter().all(|step| matches!(step, Step::Launch(_) | Step::Host(_)));
        let name = self.schema.arg_at(position).filter(|_| is_own).map_or("index", |spec| spec.name);
        Err(Error::bad_index(name, index, size as usize)
            .context(format_args!("{} on {}", self.schema.name, self.device)))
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
        let invocation = Invocation::new(&operands, outputs, workspace, stream, self.device.ordinal());
        // SAFETY: the caller vouches for the memory and the stream.
        unsafe { self.program.run(self.device, &invocation, fault) }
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
