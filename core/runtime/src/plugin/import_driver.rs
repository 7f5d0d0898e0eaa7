//! In the host: a plugin's driver table as a [`Driver`].

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use gemcut_abi::*;

use super::origin::Origin;
use super::wire::{self, DIRECTIONS, Opaque, c_text};
use crate::device::driver::{
    DeviceInfo, Direction, Driver, Event, KernelHandle, Launch, Stream, host_clock, memset_by_copies, no_compiler,
    no_peer_copy,
};
use crate::device::graphs::{GraphHandle, Graphs};
use crate::device::host_memory;
use crate::device::streams::Streams;
use crate::types::dtype::DType;
use crate::types::error::{Error, ErrorKind, Result};
use crate::types::layout::ALIGNMENT;

pub(super) struct ForeignDriver {
    table: GemcutDriver,
    /// Each is all null if the driver has none.
    streams: GemcutStreams,
    graphs: GemcutGraphs,
    context: Opaque,
    origin: Origin,
}

// SAFETY: the table's pointers are followed only in `new`, and the ABI lets any thread call any slot.
unsafe impl Send for ForeignDriver {}
// SAFETY: as above.
unsafe impl Sync for ForeignDriver {}

/// Calls a slot with the context before the arguments and the error sink after them. `new` has checked that only a
/// compiler's slots can be null here.
macro_rules! slot {
    ($driver:ident.$slot:ident($($arg:expr),*)) => {
        slot!($driver.table.$slot($($arg),*))
    };
    ($driver:ident.$table:ident.$slot:ident($($arg:expr),*)) => {
        match $driver.$table.$slot {
            // SAFETY: the plugin is trusted to follow the ABI, and the caller's promises are the ones that it asks for.
            Some(slot) => $driver.origin.call(|error| unsafe { slot($driver.context.get(), $($arg,)* error) }),
            None => no_compiler(),
        }
    };
}

impl ForeignDriver {
    /// # Safety
    /// `table` follows the ABI.
    pub(super) unsafe fn new(table: GemcutDriver, context: Opaque, origin: Origin) -> Result<Self> {
        macro_rules! filled {
            ($table:ident: $($slot:ident),*) => { &[$((stringify!($slot), $table.$slot.is_some())),*][..] };
        }
        let has_streams = !table.streams.is_null();
        // SAFETY: passed on from the caller. A table of zeros is one of null slots.
        let streams = unsafe { if has_streams { wire::read(table.streams)? } else { std::mem::zeroed() } };
        let has_graphs = !table.graphs.is_null();
        // SAFETY: as above.
        let graphs = unsafe { if has_graphs { wire::read(table.graphs)? } else { std::mem::zeroed() } };
        let compiles = [("compile", table.compile.is_some() || table.compile_entry.is_some())];
        // Whether a group is required; any other is all or nothing.
        let groups = [
            (true, filled!(table: devices, alloc, free, copy, synchronize)),
            (false, filled!(table: record, elapsed)),
            (false, &[filled!(table: compiler), &compiles, filled!(table: load, launch)].concat()),
            (false, filled!(table: alloc_pinned, free_pinned)),
            (has_streams, filled!(streams: create_stream, destroy_stream, query_stream, wait_event, seconds_between)),
            (has_streams, filled!(streams: create_event, destroy_event, record_event, query_event, synchronize_event)),
            (has_graphs, filled!(graphs: is_capturing, begin_capture, end_capture, launch_graph, destroy_graph)),
        ];
        for (is_required, group) in groups {
            let needed = is_required || group.iter().any(|slot| slot.1);
            if let Some((name, _)) = group.iter().find(|slot| needed && !slot.1) {
                return Err(Error::registration(format!("its driver's `{name}` slot is null")));
            }
        }
        Ok(Self { table, streams, graphs, context, origin })
    }

    /// What `slot` gave, unless it breaks the ABI.
    fn checked(&self, slot: &str, data: *mut c_void) -> Result<*mut u8> {
        if !data.is_null() && data.addr().is_multiple_of(ALIGNMENT) {
            return Ok(data.cast());
        }
        Err(self
            .origin
            .blame(Error::device(format!("`{slot}` gave {data:?}, which is null or not aligned to 16 bytes"))))
    }

    /// # Safety
    /// `device` follows the ABI.
    unsafe fn describe(&self, device: &GemcutDevice) -> Result<DeviceInfo> {
        // SAFETY: passed on from the caller.
        let (name, architecture) = unsafe {
            (wire::text(device.name, "a device's name")?, wire::text(device.architecture, "a device's architecture")?)
        };
        let GemcutDevice { memory, units, warp_size, max_threads, max_blocks, shared_memory, flags, .. } = *device;
        let defaults = DeviceInfo::new(name, architecture);
        let stated = |value: usize, default: usize| if value == 0 { default } else { value };
        // SAFETY: passed on from the caller.
        let key =
            (!device.dispatch_key.is_null()).then(|| unsafe { wire::text(device.dispatch_key, "a dispatch key") });
        let info = DeviceInfo {
            dtypes: DType::ALL.iter().copied().filter(|&dtype| device.dtypes >> dtype as u32 & 1 == 1).collect(),
            runs_portable_kernels: flags & GEMCUT_RUNS_PORTABLE_KERNELS != 0,
            shares_host_memory: flags & GEMCUT_SHARES_HOST_MEMORY != 0,
            simulated: flags & GEMCUT_SIMULATED != 0,
            is_cpu: flags & GEMCUT_IS_CPU != 0,
            can_trap: flags & GEMCUT_CAN_TRAP != 0,
            dynamic_shared_memory: device.dynamic_shared_memory,
            max_allocation: stated(device.max_allocation, defaults.max_allocation),
            alignment: stated(device.alignment, defaults.alignment),
            max_param_bytes: stated(device.max_param_bytes, defaults.max_param_bytes),
            dlpack_type: i32::try_from(device.dlpack_type).ok().filter(|&kind| kind > 0),
            dispatch_key: key.transpose()?.map(str::to_owned),
            ..DeviceInfo { memory, units, warp_size, max_threads, max_blocks, shared_memory, ..defaults }
        };
        if info.runs_portable_kernels && self.table.launch.is_none() {
            return Err(Error::device(format!(
                "{name:?} claims to run portable kernels, but the `compile` slot is null"
            )));
        }
        info.check().map(|()| info)
    }
}

fn code_of(direction: Direction) -> u32 {
    DIRECTIONS.iter().position(|&known| known == direction).unwrap_or_default() as u32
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
        self.checked("alloc", data)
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
        slot!(self.copy(device, code_of(direction), to.cast(), from.cast(), bytes, stream.0))
    }

    unsafe fn copy_async(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        match self.table.copy_async {
            Some(_) => slot!(self.copy_async(device, code_of(direction), to.cast(), from.cast(), bytes, stream.0)),
            None => slot!(self.copy(device, code_of(direction), to.cast(), from.cast(), bytes, stream.0)),
        }
    }

    unsafe fn copy_peer(
        &self,
        device: usize,
        to: *mut u8,
        source: usize,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        match self.table.copy_peer {
            Some(_) => slot!(self.copy_peer(device, to.cast(), source, from.cast(), bytes, stream.0)),
            None => no_peer_copy(),
        }
    }

    unsafe fn memset(&self, device: usize, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        match self.table.set_memory {
            Some(_) => slot!(self.set_memory(device, to.cast(), value, bytes, stream.0)),
            // SAFETY: passed on from the caller.
            None => unsafe { memset_by_copies(self, device, to, value, bytes, stream) },
        }
    }

    fn alloc_pinned(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        if self.table.alloc_pinned.is_none() {
            return host_memory::alloc(bytes);
        }
        let mut data = null_mut();
        slot!(self.alloc_pinned(device, bytes, &mut data))?;
        self.checked("alloc_pinned", data)
    }

    unsafe fn free_pinned(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        if self.table.free_pinned.is_some() {
            return slot!(self.free_pinned(device, data.cast(), bytes));
        }
        // SAFETY: with no slot, `alloc_pinned` took it from the host.
        unsafe { host_memory::free(data, bytes) };
        Ok(())
    }

    fn free_memory(&self, device: usize) -> Result<Option<usize>> {
        let mut bytes = 0;
        // A null slot is unsupported too.
        match slot!(self.free_memory(device, &mut bytes)) {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            outcome => outcome.map(|()| Some(bytes)),
        }
    }

    fn streams(&self) -> Option<&dyn Streams> {
        self.streams.create_stream.map(|_| self as &dyn Streams)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        self.graphs.launch_graph.map(|_| self as &dyn Graphs)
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

    fn compile_entry(&self, architecture: &str, source: &str, entry: &str, threads: usize) -> Result<Vec<u8>> {
        if self.table.compile_entry.is_none() {
            return self.compile(architecture, source);
        }
        let (architecture, source, entry) = (c_text(architecture)?, c_text(source)?, c_text(entry)?);
        let (outcome, binary) = wire::collect(|binary| {
            slot!(self.compile_entry(architecture.as_ptr(), source.as_ptr(), entry.as_ptr(), threads, binary))
        });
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
            dynamic_shared_memory: launch.dynamic_shared_memory,
        };
        slot!(self.launch(device, &launch))
    }
}

// SAFETY: as for `Driver`.
unsafe impl Streams for ForeignDriver {
    fn create_stream(&self, device: usize) -> Result<Stream> {
        let mut stream = null_mut();
        slot!(self.streams.create_stream(device, &mut stream)).map(|()| Stream(stream))
    }

    unsafe fn destroy_stream(&self, device: usize, stream: Stream) -> Result<()> {
        slot!(self.streams.destroy_stream(device, stream.0))
    }

    unsafe fn query_stream(&self, device: usize, stream: Stream) -> Result<bool> {
        let mut done = 0;
        slot!(self.streams.query_stream(device, stream.0, &mut done)).map(|()| done != 0)
    }

    fn create_event(&self, device: usize, timed: bool) -> Result<Event> {
        let mut event = 0;
        slot!(self.streams.create_event(device, timed.into(), &mut event)).map(|()| Event(event))
    }

    unsafe fn destroy_event(&self, device: usize, event: Event) -> Result<()> {
        slot!(self.streams.destroy_event(device, event.0))
    }

    unsafe fn record_event(&self, device: usize, event: Event, stream: Stream) -> Result<()> {
        slot!(self.streams.record_event(device, event.0, stream.0))
    }

    unsafe fn wait_event(&self, device: usize, stream: Stream, owner: usize, event: Event) -> Result<()> {
        slot!(self.streams.wait_event(device, stream.0, owner, event.0))
    }

    unsafe fn query_event(&self, device: usize, event: Event) -> Result<bool> {
        let mut done = 0;
        slot!(self.streams.query_event(device, event.0, &mut done)).map(|()| done != 0)
    }

    unsafe fn synchronize_event(&self, device: usize, event: Event) -> Result<()> {
        slot!(self.streams.synchronize_event(device, event.0))
    }

    unsafe fn seconds_between(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        let mut seconds = 0.0;
        slot!(self.streams.seconds_between(device, start.0, end.0, &mut seconds)).map(|()| seconds)
    }
}

// SAFETY: as for `Driver`.
unsafe impl Graphs for ForeignDriver {
    unsafe fn is_capturing(&self, device: usize, stream: Stream) -> Result<bool> {
        let mut capturing = 0;
        slot!(self.graphs.is_capturing(device, stream.0, &mut capturing)).map(|()| capturing != 0)
    }

    unsafe fn begin_capture(&self, device: usize, stream: Stream) -> Result<()> {
        slot!(self.graphs.begin_capture(device, stream.0))
    }

    unsafe fn end_capture(&self, device: usize, stream: Stream) -> Result<GraphHandle> {
        let mut graph = 0;
        slot!(self.graphs.end_capture(device, stream.0, &mut graph)).map(|()| GraphHandle(graph))
    }

    unsafe fn launch_graph(&self, device: usize, graph: GraphHandle, stream: Stream) -> Result<()> {
        slot!(self.graphs.launch_graph(device, graph.0, stream.0))
    }

    unsafe fn destroy_graph(&self, device: usize, graph: GraphHandle) -> Result<()> {
        slot!(self.graphs.destroy_graph(device, graph.0))
    }
}
