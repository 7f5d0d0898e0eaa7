//! Stands in for `libamdhip64` and `libhiprtc`, and executes on the simulator.
//!
//! It is stricter than HIP: memory, kernels, streams and events belong to the device that was current when they were made,
//! and a copy must lie within one allocation on the side that its kind names. Its numbers are written out again here,
//! so that they check the backend's.
#![allow(non_snake_case, clippy::undocumented_unsafe_blocks)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use gemcut_runtime::{
    DeviceInfo, Direction, Driver, Event, GraphHandle, Graphs, KernelHandle, Launch, Result, Span, Stream, Streams,
};
use gemcut_simulator::Simulator;
use parking_lot::Mutex;

const INVALID: c_int = 1;
const OUT_OF_MEMORY: c_int = 2;
const NOT_READY: c_int = 600;
const LAUNCH_FAILURE: c_int = 719;
const PORTABLE: c_uint = 1;
const NON_BLOCKING: c_uint = 1;
const CAPTURE_RELAXED: c_int = 2;
const DISABLE_TIMING: c_uint = 2;
/// In place of a device, for pinned host memory.
const PINNED: usize = usize::MAX;
const DEVICES: [(&str, usize); 2] = [("gfx90a:sramecc+:xnack-", 64), ("gfx1100", 32)];
const MEMORY: usize = 32 << 20;
const BUILT_INS: &str = "#undef gc_shuffle_xor_word
#define __shfl_xor sim_shuffle
#define __umulhi(a, b) (unsigned)((unsigned long long)(a) * (b) >> 32)
#define __popcll __builtin_popcountll
#define __ballot(vote) [&] { \
    u64 mask = (u64)(vote) << threadIdx.x % GC_WARP; \
    for (int apart = 1; apart < GC_WARP; apart *= 2) mask |= gc_shuffle_xor(mask, apart); \
    return mask; }()
#define __builtin_amdgcn_logf log2f
#define __builtin_amdgcn_exp2f exp2f
#define __builtin_amdgcn_sqrtf sqrtf
";

static SIMULATOR: LazyLock<Simulator> = LazyLock::new(|| {
    let device = |(name, warp_size)| {
        let mut info = DeviceInfo::new(name, name);
        (info.warp_size, info.memory, info.shared_memory) = (warp_size, MEMORY, 64 << 10);
        info.alignment = 256;
        info
    };
    Simulator::with_own_memory(DEVICES.map(device).into())
});
/// By address: the size and the device.
static ALLOCATIONS: Mutex<BTreeMap<usize, (usize, usize)>> = Mutex::new(BTreeMap::new());

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// The bytes before and from `address` in the allocation that holds it, and that one's device.
fn allocation(address: usize) -> Option<(usize, usize, usize)> {
    let (&start, &(size, device)) = ALLOCATIONS.lock().range(..=address).next_back()?;
    (address < start + size).then(|| (address - start, start + size - address, device))
}

/// A status cannot carry the simulator's message.
fn shown<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| eprintln!("{error}")).ok()
}

fn architecture(device: usize) -> &'static str {
    DEVICES[device].0.split(':').next().unwrap_or_default()
}

fn handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

unsafe fn put_text(to: *mut c_char, text: &[u8]) {
    unsafe {
        to.copy_from(text.as_ptr().cast(), text.len());
        to.add(text.len()).write(0);
    }
}

/// Each body is an `Option<()>`, where `None` is the given status.
macro_rules! exports {
    ($(fn $name:ident($($arg:ident: $type:ty),*) or $status:tt $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        unsafe extern "C" fn $name($($arg: $type),*) -> c_int {
            (|| -> Option<()> { unsafe { $body }; Some(()) })().map_or($status, |()| 0)
        }
    )*};
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

#[derive(Default)]
struct Program {
    source: String,
    log: String,
    /// The size of the rest, the size of the parameters, the architecture in 16 bytes, then the library.
    code: Vec<u8>,
}

struct Function {
    kernel: KernelHandle,
    params: usize,
    device: usize,
}

struct OwnedEvent {
    event: Event,
    device: usize,
}

fn status_of_query(is_done: Result<bool>) -> c_int {
    shown(is_done).map_or(INVALID, |is_done| if is_done { 0 } else { NOT_READY })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamQuery(stream: Stream) -> c_int {
    status_of_query(unsafe { SIMULATOR.query_stream(CURRENT.get(), stream) })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: &OwnedEvent) -> c_int {
    status_of_query(unsafe { SIMULATOR.query_event(CURRENT.get(), event.event) })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: c_int) -> *const c_char {
    if status == OUT_OF_MEMORY { c"out of memory" } else { c"the test double refused the call" }.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(status: c_int) -> *const c_char {
    hipGetErrorString(status)
}

exports! {
    fn hipInit(flags: c_uint) or INVALID { require(flags == 0)? }
    fn hipGetDeviceCount(count: *mut c_int) or INVALID { *count = DEVICES.len() as c_int }
    fn hipGetDevice(device: *mut c_int) or INVALID { *device = CURRENT.get() as c_int }
    fn hipSetDevice(device: c_int) or INVALID { DEVICES.get(device as usize).map(|_| CURRENT.set(device as usize))? }
    fn hipDeviceTotalMem(bytes: *mut usize, _device: c_int) or INVALID { *bytes = MEMORY }
    fn hipDeviceGetName(name: *mut c_char, length: c_int, _device: c_int) or INVALID {
        require(length > 32)?;
        put_text(name, b"HIP test double")
    }
    fn hipGetDevicePropertiesR0600(properties: *mut c_char, device: c_int) or INVALID {
        properties.write_bytes(0x55, 1472);
        put_text(properties.add(1160), DEVICES.get(device as usize)?.0.as_bytes())
    }
    fn hipDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int) or INVALID {
        let answers = [(56, 1024), (63, 4), (74, 64 << 10), (87, DEVICES.get(device as usize)?.1 as c_int)];
        *value = answers.iter().find(|answer| answer.0 == attribute)?.1
    }

    fn hipMalloc(data: *mut *mut u8, bytes: usize) or OUT_OF_MEMORY {
        *data = SIMULATOR.alloc(CURRENT.get(), bytes).ok()?;
        ALLOCATIONS.lock().insert((*data).addr(), (bytes, CURRENT.get()))
    }
    fn hipFree(data: *mut u8) or INVALID {
        let (bytes, device) = ALLOCATIONS.lock().remove(&data.addr())?;
        SIMULATOR.free(device, data, bytes).ok()?
    }
    fn hipHostMalloc(data: *mut *mut u8, bytes: usize, flags: c_uint) or OUT_OF_MEMORY {
        require(flags == PORTABLE)?;
        *data = SIMULATOR.alloc_pinned(CURRENT.get(), bytes).ok()?;
        ALLOCATIONS.lock().insert((*data).addr(), (bytes, PINNED))
    }
    fn hipHostFree(data: *mut u8) or INVALID {
        let (bytes, _) = ALLOCATIONS.lock().remove(&data.addr())?;
        shown(SIMULATOR.free_pinned(CURRENT.get(), data, bytes))?
    }
    fn hipMemGetInfo(free: *mut usize, total: *mut usize) or INVALID {
        (*free, *total) = (SIMULATOR.free_memory(CURRENT.get()).ok()??, MEMORY)
    }
    fn hipMemsetAsync(to: *mut u8, value: c_int, bytes: usize, stream: Stream) or INVALID {
        shown(SIMULATOR.memset(CURRENT.get(), to, value as u8, bytes, stream))?
    }
    fn hipMemcpyAsync(to: *mut u8, from: *const u8, bytes: usize, kind: c_int, stream: Stream) or INVALID {
        let directions = [Direction::HostToDevice, Direction::DeviceToHost, Direction::WithinDevice];
        let (device, direction) = (CURRENT.get(), *directions.get((kind as usize).wrapping_sub(1))?);
        let owners = [to.addr(), from.addr()].map(|address| allocation(address).map(|found| found.2));
        shown(match owners {
            [_, Some(source)] if kind == 3 && source != device => SIMULATOR.copy_peer(device, to, source, from, bytes, stream),
            _ if owners.contains(&Some(PINNED)) => SIMULATOR.copy_async(device, direction, to, from, bytes, stream),
            _ => SIMULATOR.copy(device, direction, to, from, bytes, stream),
        })?
    }

    fn hipStreamCreateWithFlags(stream: *mut Stream, flags: c_uint) or INVALID {
        require(flags == NON_BLOCKING)?;
        *stream = shown(SIMULATOR.create_stream(CURRENT.get()))?
    }
    fn hipStreamDestroy(stream: Stream) or INVALID { shown(SIMULATOR.destroy_stream(CURRENT.get(), stream))? }
    fn hipStreamSynchronize(stream: Stream) or LAUNCH_FAILURE { shown(SIMULATOR.synchronize(CURRENT.get(), stream))? }
    fn hipStreamWaitEvent(stream: Stream, event: &OwnedEvent, flags: c_uint) or INVALID {
        require(flags == 0)?;
        shown(SIMULATOR.wait_event(CURRENT.get(), stream, event.device, event.event))?
    }

    fn hipStreamIsCapturing(stream: Stream, status: *mut c_int) or INVALID {
        *status = shown(SIMULATOR.is_capturing(CURRENT.get(), stream))?.into()
    }
    fn hipStreamBeginCapture(stream: Stream, mode: c_int) or INVALID {
        require(mode == CAPTURE_RELAXED)?;
        shown(SIMULATOR.begin_capture(CURRENT.get(), stream))?
    }
    fn hipStreamEndCapture(stream: Stream, graph: *mut *mut GraphHandle) or INVALID {
        *graph = handle(shown(SIMULATOR.end_capture(CURRENT.get(), stream))?)
    }
    fn hipGraphInstantiateWithFlags(made: *mut *mut GraphHandle, graph: &GraphHandle, flags: u64) or INVALID {
        require(flags == 0)?;
        *made = handle(*graph)
    }
    fn hipGraphDestroy(graph: Box<GraphHandle>) or INVALID { drop(graph) }
    fn hipGraphLaunch(graph: &GraphHandle, stream: Stream) or LAUNCH_FAILURE { shown(SIMULATOR.launch_graph(CURRENT.get(), *graph, stream))? }
    fn hipGraphExecDestroy(graph: Box<GraphHandle>) or INVALID { shown(SIMULATOR.destroy_graph(CURRENT.get(), *graph))? }
    fn hipDeviceSynchronize() or LAUNCH_FAILURE { shown(SIMULATOR.synchronize(CURRENT.get(), Stream::DEFAULT))? }

    fn hipEventCreateWithFlags(made: *mut *mut OwnedEvent, flags: c_uint) or INVALID {
        require(flags & !DISABLE_TIMING == 0)?;
        *made = handle(OwnedEvent { event: shown(SIMULATOR.create_event(CURRENT.get(), flags == 0))?, device: CURRENT.get() })
    }
    fn hipEventRecord(event: &OwnedEvent, stream: Stream) or INVALID { shown(SIMULATOR.record_event(CURRENT.get(), event.event, stream))? }
    fn hipEventSynchronize(event: &OwnedEvent) or LAUNCH_FAILURE { shown(SIMULATOR.synchronize_event(CURRENT.get(), event.event))? }
    fn hipEventDestroy(event: Box<OwnedEvent>) or INVALID { shown(SIMULATOR.destroy_event(CURRENT.get(), event.event))? }
    fn hipEventElapsedTime(milliseconds: *mut f32, start: &OwnedEvent, end: &OwnedEvent) or INVALID {
        *milliseconds = shown(SIMULATOR.seconds_between(CURRENT.get(), start.event, end.event))? as f32 * 1e3
    }

    fn hipModuleLoadData(module: *mut *const u8, image: *const u8) or INVALID {
        require(CStr::from_ptr(image.add(16).cast()).to_bytes() == architecture(CURRENT.get()).as_bytes())?;
        *module = image
    }
    fn hipModuleGetFunction(function: *mut *mut Function, module: *const u8, name: *const c_char) or INVALID {
        let [size, params] = module.cast::<[usize; 2]>().read_unaligned();
        let binary = std::slice::from_raw_parts(module.add(32), size);
        let kernel = SIMULATOR.load(CURRENT.get(), binary, CStr::from_ptr(name).to_str().ok()?).ok()?;
        *function = handle(Function { kernel, params, device: CURRENT.get() })
    }
    fn hipModuleLaunchKernel(
        function: *const Function, blocks: c_uint, down: c_uint, deep: c_uint, threads: c_uint, high: c_uint, wide: c_uint,
        shared: c_uint, stream: *mut c_void, args: *const *const u8, extra: *const c_void
    ) or LAUNCH_FAILURE {
        let Function { kernel, params, device } = *function;
        require([down, deep, high, wide, shared] == [1, 1, 1, 1, 0] && extra.is_null() && device == CURRENT.get())?;
        let params = std::slice::from_raw_parts(*args, params);
        let span = |(word, bytes): (usize, &[u8])| {
            let (before, after, _) = allocation(usize::from_ne_bytes(bytes.try_into().ok()?))?;
            Some(Span { at: 8 * word as u32, writable: 1, start: -(before as i64), end: after as i64 })
        };
        let spans: Vec<_> = params.chunks(8).enumerate().filter_map(span).collect();
        let launch = Launch::new(kernel, [blocks, threads], params, &spans, Stream(stream));
        shown(SIMULATOR.launch(device, &launch))?
    }

    fn hiprtcVersion(major: *mut c_int, minor: *mut c_int) or INVALID { (*major, *minor) = (0, 0) }
    fn hiprtcCreateProgram(
        program: *mut *mut Program, source: *const c_char, _name: *const c_char, headers: c_int, _texts: *const c_void, _names: *const c_void
    ) or INVALID {
        require(headers == 0)?;
        *program = handle(Program { source: CStr::from_ptr(source).to_str().ok()?.into(), ..Program::default() })
    }
    fn hiprtcCompileProgram(program: *mut Program, count: c_int, options: *const *const c_char) or INVALID {
        let (program, options) = (&mut *program, std::slice::from_raw_parts(options, count as usize));
        let target = options.iter().find_map(|&option| CStr::from_ptr(option).to_str().ok()?.strip_prefix("--offload-arch="))?;
        let params: usize = program.source.split_once("sizeof(Params) == ")?.1.split_once(',')?.0.parse().ok()?;
        let binary = SIMULATOR.compile(target, &[BUILT_INS, &program.source].concat());
        let binary = binary.inspect_err(|error| program.log = error.to_string()).ok()?;
        program.code = [&binary.len().to_ne_bytes()[..], &params.to_ne_bytes(), format!("{target:\0<16}").as_bytes(), &binary].concat()
    }
    fn hiprtcDestroyProgram(program: *mut *mut Program) or INVALID { drop(Box::from_raw(*program)) }
    fn hiprtcGetProgramLogSize(program: &Program, size: *mut usize) or INVALID { *size = program.log.len() + 1 }
    fn hiprtcGetProgramLog(program: &Program, log: *mut c_char) or INVALID { put_text(log, program.log.as_bytes()) }
    fn hiprtcGetCodeSize(program: &Program, size: *mut usize) or INVALID { *size = program.code.len() }
    fn hiprtcGetCode(program: &Program, code: *mut u8) or INVALID { code.copy_from(program.code.as_ptr(), program.code.len()) }
}
