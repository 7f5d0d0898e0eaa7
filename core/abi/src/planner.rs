//! What an override is given to plan a call, and the steps that it adds.

use core::ffi::{c_char, c_void};

use crate::constants::{GEMCUT_MAX_LOOPS, GemcutStatus};
use crate::driver::GemcutSpan;
use crate::sink::GemcutSink;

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
    /// Since 1.4. Where on the device an op that takes indices records one that is out of range, as three int64_t: one
    /// more than the argument's position, the index and the size. If it is NULL, fail the step or trap instead.
    pub fault: *mut c_void,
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
    /// Since 1.3. What each launch passes on to the driver.
    pub dynamic_shared_memory: usize,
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
