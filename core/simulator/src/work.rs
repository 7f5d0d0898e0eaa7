//! What a stream can be given to do. Every address here is the host's.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

use gemcut_runtime::{DeviceInfo, Error, KernelHandle, Launch, Result, Span, Stream};

use crate::access::{Access, pointer};
use crate::heap::{Heap, Owner};
use crate::module::Module;

#[derive(Clone)]
pub(crate) enum Work {
    Launch(Grid),
    /// A routine of the chip's own, and the memory that it uses.
    Native(Arc<dyn Fn() + Send + Sync>, Vec<Access>),
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    /// A copy from the host, whose bytes were read when it was queued.
    Upload {
        to: usize,
        bytes: Vec<u8>,
    },
    Memset {
        to: usize,
        value: u8,
        bytes: usize,
    },
    /// Marks a point for this event.
    Record(u64),
    /// Holds its stream until the work with this number is done.
    Wait(u64),
    Cancelled,
}

impl Work {
    pub(crate) fn accesses(&self) -> Vec<Access> {
        let access = |start: usize, bytes: usize, writes| Access { addresses: start..start + bytes, writes };
        match *self {
            Self::Launch(ref grid) => grid.spans.iter().filter_map(|span| Access::of(span, &grid.params)).collect(),
            Self::Native(_, ref accesses) => accesses.clone(),
            Self::Copy { to, from, bytes } => vec![access(to, bytes, true), access(from, bytes, false)],
            Self::Upload { to, ref bytes } => vec![access(to, bytes.len(), true)],
            Self::Memset { to, bytes, .. } => vec![access(to, bytes, true)],
            Self::Record(_) | Self::Wait(_) | Self::Cancelled => Vec::new(),
        }
    }

    /// For a failure that is reported after the call that queued it has returned.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Launch(grid) => format!("kernel {}", grid.module.name),
            Self::Native(..) => "a routine".into(),
            Self::Memset { .. } => "a memset".into(),
            _ => "a copy".into(),
        }
    }

    /// # Safety
    /// Its memory is still valid.
    pub(crate) unsafe fn run(&self) -> Result<()> {
        let target = with_exposed_provenance_mut::<u8>;
        // SAFETY: passed on from the caller.
        unsafe {
            match *self {
                Self::Launch(ref grid) => return grid.run(),
                Self::Native(ref routine, _) => routine(),
                Self::Copy { to, from, bytes } => target(to).copy_from(with_exposed_provenance(from), bytes),
                Self::Upload { to, ref bytes } => target(to).copy_from(bytes.as_ptr(), bytes.len()),
                Self::Memset { to, value, bytes } => target(to).write_bytes(value, bytes),
                Self::Record(_) | Self::Wait(_) | Self::Cancelled => {}
            }
        }
        Ok(())
    }
}

/// A launch that owns its parameters.
#[derive(Clone)]
pub(crate) struct Grid {
    module: &'static Module,
    size: [u32; 2],
    warp_size: usize,
    splits_i64: bool,
    params: Vec<u8>,
    spans: Vec<Span>,
}

impl Grid {
    /// Holds `launch` to the device's limits and to its allocations, and translates the pointers in its parameters.
    pub(crate) fn new(
        module: &'static Module,
        launch: &Launch<'_>,
        device: usize,
        info: &DeviceInfo,
        heap: &Heap,
    ) -> Result<Self> {
        check_limits(module, launch, info)?;
        let mut params = launch.params.to_vec();
        for span in launch.spans {
            let (Some(pointer), Some(access)) = (pointer(span, launch.params), Access::of(span, launch.params)) else {
                continue;
            };
            let start = heap.translate(Owner::Device(device), access.addresses.start, access.addresses.len())?;
            let translated = pointer.wrapping_sub(access.addresses.start).wrapping_add(start).to_ne_bytes();
            params[span.at as usize..][..translated.len()].copy_from_slice(&translated);
        }
        let size = [launch.blocks, launch.threads];
        Ok(Self {
            module,
            size,
            warp_size: info.warp_size,
            splits_i64: info.splits_i64(),
            params,
            spans: launch.spans.to_vec(),
        })
    }

    /// # Safety
    /// Its spans are still valid.
    unsafe fn run(&self) -> Result<()> {
        // A kernel's parameters must be aligned to 8 bytes.
        let mut words = vec![0u64; self.params.len().div_ceil(8)];
        // SAFETY: the words hold at least that many bytes, and have no padding.
        let params = unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), self.params.len()) };
        params.copy_from_slice(&self.params);
        let launch = Launch::new(KernelHandle(0), self.size, params, &self.spans, Stream::DEFAULT);
        // SAFETY: the caller vouches for the spans, and the kernel is stopped before it touches anything else.
        unsafe { crate::block::run_grid(self.module, &launch, self.warp_size, self.splits_i64) }
    }
}

fn check_limits(module: &Module, launch: &Launch<'_>, device: &DeviceInfo) -> Result<()> {
    let shared = module.shared_bytes();
    for (what, asked, limit) in [
        ("threads in a block", launch.threads as usize, device.max_threads),
        ("blocks", launch.blocks as usize, device.max_blocks),
        ("bytes of shared memory", shared, device.shared_memory),
        ("bytes of parameters", launch.params.len(), device.max_param_bytes),
    ] {
        if asked > limit {
            return Err(Error::device(format!("the launch needs {asked} {what}, past the device's limit of {limit}")));
        }
    }
    match launch.shared_memory.filter(|&stated| stated < shared) {
        Some(stated) => {
            Err(Error::device(format!("it has {shared} bytes of shared memory, but its planner says {stated}")))
        }
        None => Ok(()),
    }
}
