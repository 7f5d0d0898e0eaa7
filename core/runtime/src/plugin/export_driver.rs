//! In a plugin: a [`Driver`](crate::Driver) as the ABI's table.

use std::ffi::{c_char, c_void};
use std::ptr::null;

use gemcut_abi::*;

use super::exported::{Exported, kept, leak_list, leak_text};
use super::wire::{DIRECTIONS, answer, read, slice, text, write};
use crate::device::driver::{DeviceInfo, Direction, Event, KernelHandle, Launch, Stream};
use crate::device::graphs::{GraphHandle, Graphs};
use crate::device::streams::Streams;
use crate::types::error::{Error, Result};

fn c_device(info: &DeviceInfo) -> Result<GemcutDevice> {
    let DeviceInfo { memory, units, warp_size, max_threads, max_blocks, shared_memory, .. } = *info;
    let flags = [
        (info.runs_portable_kernels, GEMCUT_RUNS_PORTABLE_KERNELS),
        (info.shares_host_memory, GEMCUT_SHARES_HOST_MEMORY),
        (info.simulated, GEMCUT_SIMULATED),
        (info.can_trap, GEMCUT_CAN_TRAP),
        (info.is_cpu, GEMCUT_IS_CPU),
    ];
    let flags = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum();
    let dtypes = info.dtypes.iter().fold(0, |bits, &dtype| bits | 1 << dtype as u32);
    let (size, name, architecture) =
        (size_of::<GemcutDevice>(), leak_text(&info.name)?, leak_text(&info.architecture)?);
    Ok(GemcutDevice {
        size,
        name,
        architecture,
        dtypes,
        flags,
        memory,
        units,
        warp_size,
        max_threads,
        max_blocks,
        shared_memory,
        dynamic_shared_memory: info.dynamic_shared_memory,
        max_allocation: info.max_allocation,
        alignment: info.alignment,
        max_param_bytes: info.max_param_bytes,
        dlpack_type: info.dlpack_type.map_or(0, i64::from),
        dispatch_key: info.dispatch_key.as_deref().map_or(Ok(null()), leak_text)?,
    })
}

pub(super) fn leak_table(exported: &Exported) -> *const GemcutDriver {
    static KEPT: (GemcutStreams, GemcutGraphs) = (STREAMS, GRAPHS);
    let streams = exported.driver.streams().map_or(null(), |_| &raw const KEPT.0);
    let graphs = exported.driver.graphs().map_or(null(), |_| &raw const KEPT.1);
    Box::into_raw(Box::new(GemcutDriver { streams, graphs, ..DRIVER }))
}

fn direction_of(code: u32) -> Result<Direction> {
    DIRECTIONS.get(code as usize).copied().ok_or_else(|| Error::unsupported("the copy's direction is unknown"))
}

fn streams(exported: &Exported) -> Result<&dyn Streams> {
    exported.driver.streams().ok_or_else(|| Error::device("the driver no longer has streams"))
}

fn graphs(exported: &Exported) -> Result<&dyn Graphs> {
    exported.driver.graphs().ok_or_else(|| Error::device("the driver no longer has graphs"))
}

/// Each slot takes the context before its arguments and the error sink after them, and its body gives a `Result<()>`.
macro_rules! slots {
    ($table:ident: $struct:ident { $($field:ident: $value:expr),* }, $this:ident; $(fn $slot:ident($($arg:ident: $type:ty),*) $body:block)*) => {
        const $table: $struct = $struct { size: size_of::<$struct>(), $($field: $value,)* $($slot: Some($slot)),* };
        $(unsafe extern "C" fn $slot(context: *mut c_void, $($arg: $type,)* error: *const GemcutSink) -> GemcutStatus {
            // SAFETY: the context is the one that `export` leaked, and the host keeps the promises that `Driver` needs.
            unsafe {
                let $this = &*context.cast::<Exported>();
                answer(error, || $body)
            }
        })*
    };
}

slots! {
    DRIVER: GemcutDriver { streams: null(), graphs: null() }, this;
    fn devices(list: *mut *const *const GemcutDevice) { leak_list(this.devices()?, c_device).map(|made| *list = kept(made)) }
    fn alloc(device: usize, bytes: usize, data: *mut *mut c_void) { this.driver.alloc(device, bytes).map(|made| *data = made.cast()) }
    fn free(device: usize, data: *mut c_void, bytes: usize) { this.driver.free(device, data.cast(), bytes) }
    fn copy(device: usize, direction: u32, to: *mut c_void, from: *const c_void, bytes: usize, stream: *mut c_void) {
        this.driver.copy(device, direction_of(direction)?, to.cast(), from.cast(), bytes, Stream(stream))
    }
    fn synchronize(device: usize, stream: *mut c_void) { this.driver.synchronize(device, Stream(stream)) }
    fn record(device: usize, stream: *mut c_void, event: *mut u64) {
        this.driver.record(device, Stream(stream)).map(|made| *event = made.0)
    }
    fn elapsed(device: usize, start: u64, end: u64, seconds: *mut f64) {
        this.driver.elapsed(device, Event(start), Event(end)).map(|measured| *seconds = measured)
    }
    fn compiler(identity: *const GemcutSink) { this.driver.compiler().map(|name| write(identity, name.as_bytes())) }
    fn compile(architecture: *const c_char, source: *const c_char, binary: *const GemcutSink) {
        this.driver.compile(text(architecture, "the architecture")?, text(source, "the source")?).map(|made| write(binary, &made))
    }
    fn compile_entry(architecture: *const c_char, source: *const c_char, entry: *const c_char, threads: usize, binary: *const GemcutSink) {
        let (architecture, source) = (text(architecture, "the architecture")?, text(source, "the source")?);
        this.driver.compile_entry(architecture, source, text(entry, "the entry")?, threads).map(|made| write(binary, &made))
    }
    fn load(device: usize, binary: *const c_void, size: usize, entry: *const c_char, kernel: *mut u64) {
        this.driver.load(device, slice(binary.cast(), size), text(entry, "the entry")?).map(|made| *kernel = made.0)
    }
    fn launch(device: usize, launch: *const GemcutLaunch) {
        let GemcutLaunch { kernel, blocks, threads, params, params_size, spans, span_count, stream, dynamic_shared_memory, .. } =
            read(launch)?;
        let (params, spans) = (slice(params.cast(), params_size), slice(spans, span_count));
        let launch = Launch::new(KernelHandle(kernel), [blocks, threads], params, spans, Stream(stream));
        this.driver.launch(device, &Launch { dynamic_shared_memory, ..launch })
    }
    fn copy_async(device: usize, direction: u32, to: *mut c_void, from: *const c_void, bytes: usize, stream: *mut c_void) {
        this.driver.copy_async(device, direction_of(direction)?, to.cast(), from.cast(), bytes, Stream(stream))
    }
    fn copy_peer(device: usize, to: *mut c_void, source: usize, from: *const c_void, bytes: usize, stream: *mut c_void) {
        this.driver.copy_peer(device, to.cast(), source, from.cast(), bytes, Stream(stream))
    }
    fn set_memory(device: usize, to: *mut c_void, value: u8, bytes: usize, stream: *mut c_void) {
        this.driver.memset(device, to.cast(), value, bytes, Stream(stream))
    }
    fn alloc_pinned(device: usize, bytes: usize, data: *mut *mut c_void) {
        this.driver.alloc_pinned(device, bytes).map(|made| *data = made.cast())
    }
    fn free_pinned(device: usize, data: *mut c_void, bytes: usize) { this.driver.free_pinned(device, data.cast(), bytes) }
    fn free_memory(device: usize, bytes: *mut usize) {
        this.driver.free_memory(device)?.map(|free| *bytes = free).ok_or_else(|| Error::unsupported("the driver cannot tell"))
    }
}

slots! {
    STREAMS: GemcutStreams {}, this;
    fn create_stream(device: usize, stream: *mut *mut c_void) { streams(this)?.create_stream(device).map(|made| *stream = made.0) }
    fn destroy_stream(device: usize, stream: *mut c_void) { streams(this)?.destroy_stream(device, Stream(stream)) }
    fn query_stream(device: usize, stream: *mut c_void, done: *mut u32) {
        streams(this)?.query_stream(device, Stream(stream)).map(|is_done| *done = is_done.into())
    }
    fn create_event(device: usize, timed: u32, event: *mut u64) {
        streams(this)?.create_event(device, timed != 0).map(|made| *event = made.0)
    }
    fn destroy_event(device: usize, event: u64) { streams(this)?.destroy_event(device, Event(event)) }
    fn record_event(device: usize, event: u64, stream: *mut c_void) { streams(this)?.record_event(device, Event(event), Stream(stream)) }
    fn wait_event(device: usize, stream: *mut c_void, owner: usize, event: u64) {
        streams(this)?.wait_event(device, Stream(stream), owner, Event(event))
    }
    fn query_event(device: usize, event: u64, done: *mut u32) {
        streams(this)?.query_event(device, Event(event)).map(|is_done| *done = is_done.into())
    }
    fn synchronize_event(device: usize, event: u64) { streams(this)?.synchronize_event(device, Event(event)) }
    fn seconds_between(device: usize, start: u64, end: u64, seconds: *mut f64) {
        streams(this)?.seconds_between(device, Event(start), Event(end)).map(|measured| *seconds = measured)
    }
}

slots! {
    GRAPHS: GemcutGraphs {}, this;
    fn is_capturing(device: usize, stream: *mut c_void, capturing: *mut u32) {
        graphs(this)?.is_capturing(device, Stream(stream)).map(|answer| *capturing = answer.into())
    }
    fn begin_capture(device: usize, stream: *mut c_void) { graphs(this)?.begin_capture(device, Stream(stream)) }
    fn end_capture(device: usize, stream: *mut c_void, graph: *mut u64) {
        graphs(this)?.end_capture(device, Stream(stream)).map(|made| *graph = made.0)
    }
    fn launch_graph(device: usize, graph: u64, stream: *mut c_void) { graphs(this)?.launch_graph(device, GraphHandle(graph), Stream(stream)) }
    fn destroy_graph(device: usize, graph: u64) { graphs(this)?.destroy_graph(device, GraphHandle(graph)) }
}
