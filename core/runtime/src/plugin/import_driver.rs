//! In the host: a plugin's driver table as a [`Driver`].

use std::ptr::{null, null_mut};

use gemcut_abi::*;

use super::origin::Origin;
use super::wire::{self, DIRECTIONS, Opaque, c_text};
use crate::device::driver::{
    DeviceInfo, Direction, Driver, Event, KernelHandle, Launch, Stream, host_clock, no_compiler,
};
use crate::types::dtype::DType;
use crate::types::error::{Error, Result};

pub(super) struct ForeignDriver {
    table: GemcutDriver,
    context: Opaque,
    origin: Origin,
}

/// Calls a slot with the context before the arguments and the error sink after them. `new` has checked that only a
/// compiler's slots can be null here.
macro_rules! slot {
    ($driver:ident.$slot:ident($($arg:expr),*)) => {
        match $driver.table.$slot {
            // SAFETY: the plugin is trusted to follow the ABI, and the caller's promises are the ones that it asks for.
            Some(slot) => $driver.origin.call(|error| unsafe { slot($driver.context.get(), $($arg,)* error) }),
            None => no_compiler(),
        }
    };
}

impl ForeignDriver {
    pub(super) fn new(table: GemcutDriver, context: Opaque, origin: Origin) -> Result<Self> {
        macro_rules! filled {
            ($($slot:ident),*) => { &[$((stringify!($slot), table.$slot.is_some())),*][..] };
        }
        let groups = [
            filled!(devices, alloc, free, copy, synchronize),
            filled!(record, elapsed),
            filled!(compiler, compile, load, launch),
        ];
        for (index, group) in groups.into_iter().enumerate() {
            let needed = index == 0 || group.iter().any(|slot| slot.1);
            if let Some((name, _)) = group.iter().find(|slot| needed && !slot.1) {
                return Err(Error::registration(format!("its driver's `{name}` slot is null")));
            }
        }
        Ok(Self { table, context, origin })
    }

    /// # Safety
    /// `device` follows the ABI.
    unsafe fn describe(&self, device: &GemcutDevice) -> Result<DeviceInfo> {
        // SAFETY: passed on from the caller.
        let (name, architecture) = unsafe {
            (wire::text(device.name, "a device's name")?, wire::text(device.architecture, "a device's architecture")?)
        };
        let GemcutDevice { memory, units, warp_size, max_threads, max_blocks, shared_memory, flags, .. } = *device;
        let info = DeviceInfo {
            dtypes: DType::ALL.iter().copied().filter(|&dtype| device.dtypes >> dtype as u32 & 1 == 1).collect(),
            runs_portable_kernels: flags & GEMCUT_RUNS_PORTABLE_KERNELS != 0,
            shares_host_memory: flags & GEMCUT_SHARES_HOST_MEMORY != 0,
            simulated: flags & GEMCUT_SIMULATED != 0,
            ..DeviceInfo {
                memory,
                units,
                warp_size,
                max_threads,
                max_blocks,
                shared_memory,
                ..DeviceInfo::new(name, architecture)
            }
        };
        if info.runs_portable_kernels && self.table.compile.is_none() {
            return Err(Error::device(format!(
                "{name:?} claims to run portable kernels, but the `compile` slot is null"
            )));
        }
        info.check().map(|()| info)
    }
}

// SAFETY: each method is the plugin's slot of the same meaning, and a plugin is trusted.
unsafe impl Driver for ForeignDriver {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let mut devices = null();
        slot!(self.devices(&mut devices))?;
        // SAFETY: the plugin is trusted to follow the ABI.
        unsafe { wire::read_list(devices, |device| self.describe(&device)) }.map_err(|error| self.origin.blame(error))
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let mut data = null_mut();
        slot!(self.alloc(device, bytes, &mut data))?;
        if data.is_null() || !data.addr().is_multiple_of(crate::types::layout::ALIGNMENT) {
            return Err(self
                .origin
                .blame(Error::device(format!("`alloc` gave {data:?}, which is null or not aligned to 16 bytes"))));
        }
        Ok(data.cast())
    }

    unsafe fn free(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        slot!(self.free(device, data.cast(), bytes))
    }

    unsafe fn copy(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let direction = DIRECTIONS.iter().position(|&known| known == direction).unwrap_or_default() as u32;
        slot!(self.copy(device, direction, to.cast(), from.cast(), bytes, stream.0))
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        slot!(self.synchronize(device, stream.0))
    }

    unsafe fn record(&self, device: usize, stream: Stream) -> Result<Event> {
        let mut event = 0;
        match self.table.record {
            Some(_) => slot!(self.record(device, stream.0, &mut event)).map(|()| Event(event)),
            None => slot!(self.synchronize(device, stream.0)).map(|()| host_clock::now()),
        }
    }

    unsafe fn elapsed(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        let mut seconds = 0.0;
        match self.table.elapsed {
            Some(_) => slot!(self.elapsed(device, start.0, end.0, &mut seconds)).map(|()| seconds),
            None => Ok(host_clock::between(start, end)),
        }
    }

    fn compiler(&self) -> Result<String> {
        let (outcome, identity) = wire::collect(|identity| slot!(self.compiler(identity)));
        outcome.map(|()| String::from_utf8_lossy(&identity).into_owned())
    }

    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        let (architecture, source) = (c_text(architecture)?, c_text(source)?);
        let (outcome, binary) =
            wire::collect(|binary| slot!(self.compile(architecture.as_ptr(), source.as_ptr(), binary)));
        outcome.map(|()| binary)
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        let (entry, mut kernel) = (c_text(entry)?, 0);
        slot!(self.load(device, binary.as_ptr().cast(), binary.len(), entry.as_ptr(), &mut kernel))
            .map(|()| KernelHandle(kernel))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        let launch = GemcutLaunch {
            size: size_of::<GemcutLaunch>(),
            kernel: launch.kernel.0,
            blocks: launch.blocks,
            threads: launch.threads,
            params: launch.params.as_ptr().cast(),
            params_size: launch.params.len(),
            spans: launch.spans.as_ptr(),
            span_count: launch.spans.len(),
            stream: launch.stream.0,
        };
        slot!(self.launch(device, &launch))
    }
}
