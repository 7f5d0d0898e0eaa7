//! The table that a plugin's entry function returns.

use core::ffi::{c_char, c_void};

use crate::constants::GemcutStatus;
use crate::driver::GemcutDriver;
use crate::planner::GemcutPlanner;
use crate::sink::GemcutSink;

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
    /// Since 1.4. The names of the ops that its devices must not run, in any way.
    pub disabled_ops: *const *const c_char,
}

/// The type of `gemcut_plugin`, the one symbol that a plugin exports. It must touch no hardware. On failure it returns
/// NULL.
pub type GemcutEntry = unsafe extern "C" fn(host: *const GemcutHost, error: *const GemcutSink) -> *const GemcutPlugin;
