//! The plugin ABI, from which `include/gemcut_plugin.h` is generated. Its rules are at the top of that header.
#![no_std]
#![allow(missing_docs)]

use core::ffi::{c_char, c_void};

/// A host loads a plugin only if their major versions match.
pub const GEMCUT_ABI_MAJOR: u32 = 1;
/// A minor version only appends.
pub const GEMCUT_ABI_MINOR: u32 = 2;
/// The version of the C++ prelude that kernels are written against. A later one only adds.
pub const GEMCUT_PRELUDE_VERSION: u32 = 2;

/// Any status but GEMCUT_OK comes with a message in the `error` sink. An unknown one counts as GEMCUT_DEVICE_ERROR.
pub type GemcutStatus = i32;
pub const GEMCUT_OK: GemcutStatus = 0;
/// From `plan`, passes the call on to the next implementation.
pub const GEMCUT_UNSUPPORTED: GemcutStatus = 1;
pub const GEMCUT_OUT_OF_MEMORY: GemcutStatus = 2;
/// The device failed, or was lost.
pub const GEMCUT_DEVICE_ERROR: GemcutStatus = 3;
pub const GEMCUT_COMPILE_ERROR: GemcutStatus = 4;
pub const GEMCUT_INVALID_ARGUMENT: GemcutStatus = 5;
pub const GEMCUT_HEURISTICS_ERROR: GemcutStatus = 6;

pub const GEMCUT_F64: u32 = 0;
pub const GEMCUT_F32: u32 = 1;
pub const GEMCUT_F16: u32 = 2;
pub const GEMCUT_BF16: u32 = 3;
pub const GEMCUT_I64: u32 = 4;
pub const GEMCUT_I32: u32 = 5;
pub const GEMCUT_I16: u32 = 6;
pub const GEMCUT_I8: u32 = 7;
pub const GEMCUT_U8: u32 = 8;
pub const GEMCUT_BOOL: u32 = 9;

/// The device can compile, load and launch the host's portable kernels.
pub const GEMCUT_RUNS_PORTABLE_KERNELS: u64 = 1;
/// Ordinary host memory is valid on the device, and a run has finished when it returns.
pub const GEMCUT_SHARES_HOST_MEMORY: u64 = 2;
/// The device is never chosen unasked, and its times mean nothing.
pub const GEMCUT_SIMULATED: u64 = 4;

pub const GEMCUT_HOST_TO_DEVICE: u32 = 0;
pub const GEMCUT_DEVICE_TO_HOST: u32 = 1;
pub const GEMCUT_WITHIN_DEVICE: u32 = 2;

pub const GEMCUT_ARG_TENSOR: u32 = 0;
pub const GEMCUT_ARG_INT: u32 = 1;
pub const GEMCUT_ARG_FLOAT: u32 = 2;
pub const GEMCUT_ARG_INTS: u32 = 3;
pub const GEMCUT_ARG_DTYPE: u32 = 4;
/// A scalar or a generator, whose value is in the GemcutOperand of each run.
pub const GEMCUT_ARG_RUN_TIME: u32 = 5;
/// Since 1.1. A number, read at run time, where a tensor could be; `dtype` is bool, i64 or f64.
pub const GEMCUT_ARG_NUMBER: u32 = 6;
/// Since 1.1. An optional argument that was left out.
pub const GEMCUT_ARG_NONE: u32 = 7;
/// Since 1.2, in a GemcutOpArg. True if `integer` is not 0.
pub const GEMCUT_ARG_BOOL: u32 = 8;
/// Since 1.2, in a GemcutOpArg. The planned call's own argument numbered `integer`.
pub const GEMCUT_ARG_FORWARD: u32 = 9;
/// Since 1.2, in a GemcutOpArg. `integer`, and `step` more in each iteration of the loop at `depth`.
pub const GEMCUT_ARG_COUNTER: u32 = 10;

/// The address of the argument numbered `index`.
pub const GEMCUT_PATCH_INPUT: u32 = 0;
/// The address of the output numbered `index`.
pub const GEMCUT_PATCH_OUTPUT: u32 = 1;
/// The address `index` bytes into the workspace.
pub const GEMCUT_PATCH_WORKSPACE: u32 = 2;
/// The scalar argument numbered `index`, as `dtype`.
pub const GEMCUT_PATCH_SCALAR: u32 = 3;
/// The generator argument numbered `index`, as a GemcutGenerator.
pub const GEMCUT_PATCH_GENERATOR: u32 = 4;
/// Since 1.1. The address of the prelude's `Fault`, for `gc_check_index`.
pub const GEMCUT_PATCH_FAULT: u32 = 5;
/// Since 1.2. The iteration of the open loop that has `index` loops around it, counted from 0, as a uint64_t.
pub const GEMCUT_PATCH_ITERATION: u32 = 6;

/// How deeply a planner's loops may nest.
pub const GEMCUT_MAX_LOOPS: usize = 3;

/// Takes text or bytes of any length, which it copies; several writes are joined. Frozen.
#[repr(C)]
pub struct GemcutSink {
    pub context: *mut c_void,
    pub write: unsafe extern "C" fn(context: *mut c_void, data: *const c_void, size: usize),
}

/// A device's capabilities.
#[repr(C)]
pub struct GemcutDevice {
    pub size: usize,
    /// The model, for people.
    pub name: *const c_char,
    /// What `compile` targets and heuristics files select.
    pub architecture: *const c_char,
    /// Bit `1 << GEMCUT_F32`, and so on, for each dtype that it claims.
    pub dtypes: u64,
    /// GEMCUT_RUNS_PORTABLE_KERNELS, GEMCUT_SHARES_HOST_MEMORY and GEMCUT_SIMULATED.
    pub flags: u64,
    /// In bytes.
    pub memory: usize,
    /// Multiprocessors, clusters, tiles or cores. At least 1.
    pub units: usize,
    /// The threads that run in lockstep: a power of two.
    pub warp_size: usize,
    /// The most threads in a block. At least 1; the portable kernels need 256.
    pub max_threads: usize,
    /// The most blocks in a launch. At least 1.
    pub max_blocks: usize,
    /// The bytes of shared memory that a block may use; the portable kernels need 48 KiB.
    pub shared_memory: usize,
}

/// The memory that a kernel may touch through one pointer among its parameters. Frozen.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GemcutSpan {
    /// Where the pointer is, in bytes from the start of the parameters.
    pub at: u32,
    /// Non-zero if the kernel may write.
    pub writable: u32,
    /// The first byte, counted from the pointer.
    pub start: i64,
    /// Just past the last byte, counted from the pointer.
    pub end: i64,
}

/// One launch of a one-dimensional grid.
#[repr(C)]
pub struct GemcutLaunch {
    pub size: usize,
    /// From `load`.
    pub kernel: u64,
    pub blocks: u32,
    pub threads: u32,
    /// The kernel's one argument, aligned to 8 bytes.
    pub params: *const c_void,
    pub params_size: usize,
    /// For drivers that check or stage memory; hardware can ignore them.
    pub spans: *const GemcutSpan,
    pub span_count: usize,
    pub stream: *mut c_void,
}

/// A vendor's access to its devices. `context` is the plugin's, and `device` an ordinal. A stream is the vendor's own
/// handle, which the host framework lends, or NULL for the default stream.
#[repr(C)]
pub struct GemcutDriver {
    pub size: usize,
    /// Sets `*devices` to a list that lives for ever. With no device, an error that gives the remedy is the most useful.
    pub devices: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            devices: *mut *const *const GemcutDevice,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// `bytes` is not 0. The memory is aligned to 16 bytes or more.
    pub alloc: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            bytes: usize,
            data: *mut *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    pub free: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            data: *mut c_void,
            bytes: usize,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Copies in stream order. Host memory is free for other use on return.
    pub copy: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            direction: u32,
            to: *mut c_void,
            from: *const c_void,
            bytes: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Waits for the stream's work, and reports any failure in it.
    pub synchronize: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Marks the present end of the stream. Leave this and `elapsed` NULL to be timed by the host's clock.
    pub record: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            event: *mut u64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Waits for `end`, releases both events, and gives the seconds between them.
    pub elapsed: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            start: u64,
            end: u64,
            seconds: *mut f64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Names the compiler, its version and its options; cached binaries are keyed on it. A device with no C++
    /// compiler leaves this and the next three NULL.
    pub compiler: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            identity: *const GemcutSink,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Compiles a whole source file. It needs no device.
    pub compile: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            architecture: *const c_char,
            source: *const c_char,
            binary: *const GemcutSink,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Loads the kernel called `entry`. It is never unloaded.
    pub load: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            binary: *const c_void,
            size: usize,
            entry: *const c_char,
            kernel: *mut u64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Queues a kernel, without allocating device memory or waiting.
    pub launch: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            launch: *const GemcutLaunch,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
}

/// A checked tensor, without its data.
#[repr(C)]
pub struct GemcutLayout {
    pub size: usize,
    pub dtype: u32,
    /// The largest power of two, up to 16, that divides the first element's address.
    pub alignment: u32,
    /// At most 64.
    pub rank: usize,
    pub shape: *const usize,
    /// In elements. They may be zero or negative.
    pub strides: *const isize,
}

/// One argument. `kind` is a GEMCUT_ARG_ value, and says which field holds it. Decline a kind that you do not know.
#[repr(C)]
pub struct GemcutArg {
    pub size: usize,
    pub kind: u32,
    pub dtype: u32,
    pub tensor: *const GemcutLayout,
    pub integer: i64,
    pub real: f64,
    pub integers: *const i64,
    pub integer_count: usize,
}

/// A place in the random stream. If `seed_address` is not 0, the seed is read from that device address when the
/// kernel runs, and the number at `offset_address` is added to `offset`. Frozen.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GemcutGenerator {
    pub seed: u64,
    pub offset: u64,
    pub seed_address: u64,
    pub offset_address: u64,
}

/// The run-time part of one argument. Frozen.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GemcutOperand {
    /// A tensor's element whose indices are all zero.
    pub data: *mut c_void,
    /// A scalar, both ways.
    pub integer: i64,
    pub real: f64,
    /// Non-zero if the scalar was given as a float.
    pub is_real: u64,
    pub generator: GemcutGenerator,
}

/// One run of a plan.
#[repr(C)]
pub struct GemcutRun {
    pub size: usize,
    pub operands: *const GemcutOperand,
    pub operand_count: usize,
    pub outputs: *const *mut c_void,
    pub output_count: usize,
    pub workspace: *mut c_void,
    pub stream: *mut c_void,
    pub device: usize,
}

/// A step of a plan that the plugin runs itself. Several threads may run it at once.
#[repr(C)]
pub struct GemcutStep {
    pub size: usize,
    pub state: *mut c_void,
    pub run: Option<
        unsafe extern "C" fn(state: *mut c_void, run: *const GemcutRun, error: *const GemcutSink) -> GemcutStatus,
    >,
    /// Called once, on any thread, when the plan is dropped. It may be NULL.
    pub release: Option<unsafe extern "C" fn(state: *mut c_void)>,
}

/// A place in a kernel's parameters that is filled at each run. `kind` is a GEMCUT_PATCH_ value. Frozen.
#[repr(C)]
pub struct GemcutPatch {
    pub at: u32,
    pub kind: u32,
    pub dtype: u32,
    pub index: usize,
}

/// A step of a plan that launches a kernel of the plugin's own, which the host compiles and caches.
#[repr(C)]
pub struct GemcutKernel {
    pub size: usize,
    pub entry: *const c_char,
    /// It follows the primitives and the prelude, and defines `struct Params`.
    pub source: *const c_char,
    /// At most 4096 bytes. The host writes the number of each launch's first block over the first 8.
    pub params: *const c_void,
    pub params_size: usize,
    pub patches: *const GemcutPatch,
    pub patch_count: usize,
    pub spans: *const GemcutSpan,
    pub span_count: usize,
    pub blocks: usize,
    pub threads: usize,
    /// Since 1.2. The most bytes of shared memory that a block takes, or 0 to leave that unchecked.
    pub shared_memory: usize,
}

/// Since 1.2. All or part of an argument, of an output or of the workspace.
#[repr(C)]
pub struct GemcutTensorRef {
    pub size: usize,
    /// GEMCUT_PATCH_INPUT, GEMCUT_PATCH_OUTPUT or GEMCUT_PATCH_WORKSPACE, with `index` as in a patch.
    pub kind: u32,
    pub index: usize,
    /// For the workspace, the size of the part that starts at `index`.
    pub bytes: usize,
    /// The bytes from there to the first element.
    pub offset: isize,
    /// The bytes that it moves in each iteration of each open loop, outermost first.
    pub steps: [isize; GEMCUT_MAX_LOOPS],
    /// The host works out the alignment.
    pub layout: *const GemcutLayout,
}

/// Since 1.2. One argument of an op that a plugin calls. `kind` is a GEMCUT_ARG_ value, but not RUN_TIME or NUMBER.
#[repr(C)]
pub struct GemcutOpArg {
    pub size: usize,
    pub kind: u32,
    pub dtype: u32,
    pub tensor: *const GemcutTensorRef,
    pub integer: i64,
    pub real: f64,
    pub integers: *const i64,
    pub integer_count: usize,
    pub depth: usize,
    pub step: i64,
}

/// Since 1.2. Is shown each output of an op that a plugin calls, in order. Frozen.
#[repr(C)]
pub struct GemcutTensorSink {
    pub context: *mut c_void,
    pub take: unsafe extern "C" fn(context: *mut c_void, tensor: *const GemcutTensorRef),
}

/// A fact about a call, for the heuristics. Frozen.
#[repr(C)]
pub struct GemcutInput {
    pub name: *const c_char,
    pub value: usize,
}

/// A checked call, and the host's functions that add steps to its plan. Pass them `host`.
#[repr(C)]
pub struct GemcutPlanner {
    pub size: usize,
    /// An override of a family must decline the ops that it does not know.
    pub op: *const c_char,
    pub device: usize,
    /// In schema order, with defaults filled in.
    pub args: *const *const GemcutArg,
    /// They may have any strides that do not overlap. At least one has elements.
    pub outputs: *const *const GemcutLayout,
    pub host: *mut c_void,
    /// Asks the heuristics for one parameter of a declared kernel, given each of its inputs.
    pub choose: unsafe extern "C" fn(
        host: *mut c_void,
        kernel: *const c_char,
        inputs: *const GemcutInput,
        input_count: usize,
        param: *const c_char,
        value: *mut usize,
        error: *const GemcutSink,
    ) -> GemcutStatus,
    /// Reserves scratch memory, and gives its offset in each run's workspace.
    pub workspace: unsafe extern "C" fn(
        host: *mut c_void,
        bytes: usize,
        offset: *mut usize,
        error: *const GemcutSink,
    ) -> GemcutStatus,
    pub launch:
        unsafe extern "C" fn(host: *mut c_void, kernel: *const GemcutKernel, error: *const GemcutSink) -> GemcutStatus,
    /// The host owns the step's state from here on, even if the plan then fails.
    pub call:
        unsafe extern "C" fn(host: *mut c_void, step: *const GemcutStep, error: *const GemcutSink) -> GemcutStatus,
    /// Since 1.2. Adds a call of another op, which is dispatched as any other is. With no `outputs`, it writes to new
    /// parts of the workspace. `results` may be NULL.
    pub call_op: Option<
        unsafe extern "C" fn(
            host: *mut c_void,
            op: *const c_char,
            args: *const *const GemcutOpArg,
            outputs: *const *const GemcutTensorRef,
            results: *const GemcutTensorSink,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Since 1.2. The steps from here to the matching `end_loop` run `count` times, which is not 0. `*depth` is the
    /// number of loops around it.
    pub begin_loop: Option<
        unsafe extern "C" fn(
            host: *mut c_void,
            count: usize,
            depth: *mut usize,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    pub end_loop: Option<unsafe extern "C" fn(host: *mut c_void, error: *const GemcutSink) -> GemcutStatus>,
}

/// An implementation that is tried before the portable kernel.
#[repr(C)]
pub struct GemcutOverride {
    pub size: usize,
    /// The name of an op or of a family. A name that is both, as "sort" is, means the op.
    pub target: *const c_char,
    /// What `gemcut explain` shows.
    pub name: *const c_char,
    /// The one architecture that it is for, or NULL for all.
    pub architecture: *const c_char,
    pub state: *mut c_void,
    pub plan: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            planner: *const GemcutPlanner,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
}

/// One speed choice of a kernel, with every value with which the kernel is correct.
#[repr(C)]
pub struct GemcutParam {
    pub size: usize,
    pub name: *const c_char,
    pub legal: *const i64,
    pub legal_count: usize,
}

/// A kernel of the plugin's own, as heuristics files see it. Start its name with the backend's.
#[repr(C)]
pub struct GemcutKernelSpec {
    pub size: usize,
    pub name: *const c_char,
    pub family: *const c_char,
    pub inputs: *const *const c_char,
    pub params: *const *const GemcutParam,
}

/// A heuristics file.
#[repr(C)]
pub struct GemcutHeuristics {
    pub size: usize,
    /// The name that errors and `gemcut explain` show.
    pub file: *const c_char,
    pub yaml: *const c_char,
}

/// What the entry symbol is told, so that one binary can leave out what an older host would refuse.
#[repr(C)]
pub struct GemcutHost {
    /// These first three fields are the same in every major version.
    pub size: usize,
    pub abi_major: u32,
    pub abi_minor: u32,
    pub prelude_version: u32,
    /// The names that an override may target, and the kernels that heuristics may name.
    pub ops: *const *const c_char,
    pub kernels: *const *const c_char,
}

/// What the entry symbol returns. It and all that it points to live for ever.
#[repr(C)]
pub struct GemcutPlugin {
    /// These first three fields are the same in every major version.
    pub size: usize,
    pub abi_major: u32,
    pub abi_minor: u32,
    /// The oldest prelude that its own kernels can use.
    pub prelude_version: u32,
    /// The backend's name: a-z, 0-9 and _.
    pub name: *const c_char,
    /// Passed to each of the driver's slots.
    pub context: *mut c_void,
    pub driver: *const GemcutDriver,
    /// C++ that comes before the prelude in every kernel, or NULL.
    pub primitives: *const c_char,
    pub kernels: *const *const GemcutKernelSpec,
    pub heuristics: *const *const GemcutHeuristics,
    pub overrides: *const *const GemcutOverride,
}

/// The type of `gemcut_plugin`, the one symbol that a plugin exports. It must touch no hardware. On failure it returns
/// NULL.
pub type GemcutEntry = unsafe extern "C" fn(host: *const GemcutHost, error: *const GemcutSink) -> *const GemcutPlugin;
