//! Versions, statuses and the kinds of things.

/// A host loads a plugin only if their major versions match.
pub const GEMCUT_ABI_MAJOR: u32 = 1;
/// A minor version only appends.
pub const GEMCUT_ABI_MINOR: u32 = 4;
/// The version of the C++ prelude that kernels are written against. A later one only adds.
pub const GEMCUT_PRELUDE_VERSION: u32 = 2;

/// Any status but GEMCUT_OK comes with a message in the `error` sink. An unknown one counts as GEMCUT_DEVICE_ERROR.
pub type GemcutStatus = i32;
pub const GEMCUT_OK: GemcutStatus = 0;
/// From `plan`, passes the call on to the next implementation.
pub const GEMCUT_UNSUPPORTED: GemcutStatus = 1;
pub const GEMCUT_OUT_OF_MEMORY: GemcutStatus = 2;
/// The device or its driver failed.
pub const GEMCUT_DEVICE_ERROR: GemcutStatus = 3;
pub const GEMCUT_COMPILE_ERROR: GemcutStatus = 4;
pub const GEMCUT_INVALID_ARGUMENT: GemcutStatus = 5;
pub const GEMCUT_HEURISTICS_ERROR: GemcutStatus = 6;
/// Since 1.3. The device failed for good: nothing more will run on it in this process.
pub const GEMCUT_DEVICE_LOST: GemcutStatus = 10;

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
/// Ordinary host memory is valid on the device, and work on the default stream has finished when its call returns.
pub const GEMCUT_SHARES_HOST_MEMORY: u64 = 2;
/// The device is never chosen unasked, and its times mean nothing.
pub const GEMCUT_SIMULATED: u64 = 4;
/// Since 1.3. A kernel can stop with `gc_trap` and so fail its stream. If not, a bad index is recorded in memory.
pub const GEMCUT_CAN_TRAP: u64 = 8;
/// Since 1.4. The device is the host's own processor behind another runtime, and is never chosen unasked.
pub const GEMCUT_IS_CPU: u64 = 16;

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
