//! In a plugin: a [`Driver`](crate::Driver) as the ABI's table.

use std::ffi::{c_char, c_void};

use gemcut_abi::*;

use super::exported::{Exported, kept, leak_list, leak_text};
use super::wire::{DIRECTIONS, answer, read, slice, text, write};
use crate::device::driver::{DeviceInfo, Event, KernelHandle, Launch, Stream};
use crate::types::error::{Error, Result};

fn c_device(info: &DeviceInfo) -> Result<GemcutDevice> {
    let DeviceInfo { memory, units, warp_size, max_threads, max_blocks, shared_memory, .. } = *info;
    let flags = [
        (info.runs_portable_kernels, GEMCUT_RUNS_PORTABLE_KERNELS),
        (info.shares_host_memory, GEMCUT_SHARES_HOST_MEMORY),
        (info.simulated, GEMCUT_SIMULATED),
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
    })
}

/// Each slot takes the context before its arguments and the error sink after them, and its body gives a `Result<()>`.
macro_rules! slots {
    ($this:ident; $(fn $slot:ident($($arg:ident: $type:ty),*) $body:block)*) => {
        pub(super) static TABLE: GemcutDriver = GemcutDriver { size: size_of::<GemcutDriver>(), $($slot: Some($slot)),* };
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
    this;
    fn devices(list: *mut *const *const GemcutDevice) { leak_list(this.devices()?, c_device).map(|made| *list = kept(made)) }
    fn alloc(device: usize, bytes: usize, data: *mut *mut c_void) { this.driver.alloc(device, bytes).map(|made| *data = made.cast()) }
    fn free(device: usize, data: *mut c_void, bytes: usize) { this.driver.free(device, data.cast(), bytes) }
    fn copy(device: usize, direction: u32, to: *mut c_void, from: *const c_void, bytes: usize, stream: *mut c_void) {
        let direction = DIRECTIONS.get(direction as usize).ok_or_else(|| Error::unsupported("the copy's direction is unknown"))?;
        this.driver.copy(device, *direction, to.cast(), from.cast(), bytes, Stream(stream))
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
    fn load(device: usize, binary: *const c_void, size: usize, entry: *const c_char, kernel: *mut u64) {
        this.driver.load(device, slice(binary.cast(), size), text(entry, "the entry")?).map(|made| *kernel = made.0)
    }
    fn launch(device: usize, launch: *const GemcutLaunch) {
        let GemcutLaunch { kernel, blocks, threads, params, params_size, spans, span_count, stream, .. } = read(launch)?;
        let (params, spans) = (slice(params.cast(), params_size), slice(spans, span_count));
        this.driver.launch(device, &Launch::new(KernelHandle(kernel), [blocks, threads], params, spans, Stream(stream)))
    }
}
