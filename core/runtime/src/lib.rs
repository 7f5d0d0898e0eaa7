//! The core of Gemcut: what an op and a backend are, and how a call gets from one to the other.
//!
//! Follow a call through `dispatch/select.rs` (find or make the plan), `plan/planner.rs` (what an implementation
//! does to fill it) and `plan/run.rs` (run it). This crate is internal: depend on `gemcut` or `gemcut-plugin`.
//!
//! Each module imports only those before it: types, device, call, kernel, plan, op, plugin, registry, dispatch.

mod call;
mod device;
mod dispatch;
mod kernel;
mod op;
mod plan;
pub mod plugin;
pub mod registry;
mod types;

pub use call::args::{Arg, Args};
pub use call::schema::{ArgKind, ArgSpec, Heuristics, Schema};
pub use call::tensor_ref::{Loop, Memory, OpArg, TensorRef};
pub use call::value::{Philox, Value, View};
pub use device::allocator::{Allocator, AllocatorStats};
pub use device::buffer::Buffer;
pub use device::captured::Captured;
pub use device::driver::{DeviceInfo, Direction, Driver, Event, Finding, KernelHandle, Launch, Span, Stream};
pub use device::event::DeviceEvent;
pub use device::graphs::{GraphHandle, Graphs};
pub use device::handle::Device;
pub use device::streams::Streams;
pub use device::{host_memory, library, rtc};
pub use dispatch::select::is_generic;
pub use gemcut_heuristics::{KernelSpec, ParamSpec, ServeClause, ServeSpec, did_you_mean};
pub use half::{bf16, f16};
pub use kernel::builder::Kernel;
pub use kernel::disk_cache::cache_dir;
pub use op::backend::{Backend, BuiltinBackend, Override};
pub use op::case::{Arrangement, Case, CaseArg, Draw, Effort, Input, OutputForm};
pub use op::operator::{BuiltinOps, Op, Operator};
pub use op::reference::{Expected, Inputs, Reference, Sample};
pub use op::typed_args::{ArgSlot, Arguments, FromArg, GeneratorArg, OperandArg, ScalarArg, TensorArg, TensorList};
pub use plan::explain::{CallNote, Choice, Explanation, Forced, LaunchNote};
pub use plan::planner::Planner;
pub use plan::run::Plan;
pub use plan::staged::run_staged;
pub use plan::step::Invocation;
pub use registry::{FormerNames, ServedOps, tuned};
pub use types::dtype::{DType, Element, Scalar};
pub use types::error::{Error, ErrorKind, Result, panic_message};
pub use types::layout::{Dims, Layout, MAX_RANK, broadcast_shapes, wrap_dim};
pub use types::walk::Walk;

/// The prelude's tiles, as a source for a kernel that multiplies matrices.
pub const TILES: &str = include_str!("tiles.cuh");
