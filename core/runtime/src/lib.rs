//! The core of Gemcut: what an op and a backend are, and how a call gets from one to the other.
//!
//! Follow a call through `dispatch.rs` (find or make the plan), `planner.rs` (what an implementation
//! does to fill it) and `plan.rs` (run it). This crate is internal: depend on `gemcut` or `gemcut-plugin`.

mod args;
mod backend;
mod call;
mod case;
mod device;
mod disk_cache;
mod dispatch;
mod driver;
mod dtype;
mod error;
mod explain;
pub mod host_memory;
mod inner_call;
mod kernel;
mod kernel_cache;
mod layout;
pub mod library;
pub mod log;
mod op;
mod plan;
mod plan_cache;
mod planner;
pub mod plugin;
mod recorder;
mod reference;
pub mod registry;
pub mod rtc;
mod step;
mod tensor_ref;
pub mod tuned;
mod typed_args;
mod value;
mod walk;

pub use args::{Arg, Args};
pub use backend::{Backend, BuiltinBackend, Heuristics, Override};
pub use case::{Arrangement, Case, CaseArg, Draw, Effort, Input, OutputForm};
pub use device::{Buffer, Device};
pub use disk_cache::cache_dir;
pub use dispatch::{Forced, Op};
pub use driver::{DeviceInfo, Direction, Driver, Event, Finding, KernelHandle, Launch, Span, Stream};
pub use dtype::{DType, Element, Scalar};
pub use error::{Error, ErrorKind, Result, panic_message};
pub use explain::{CallNote, Choice, Explanation, LaunchNote};
pub use gemcut_heuristics::{KernelSpec, ParamSpec, did_you_mean};
pub use half::{bf16, f16};
pub use kernel::{Kernel, Memory};
pub use layout::{Dims, Layout, MAX_RANK, broadcast_shapes, wrap_dim};
pub use op::{ArgKind, ArgSpec, BuiltinOps, Operator, Schema};
pub use plan::Plan;
pub use planner::Planner;
pub use reference::{Expected, Inputs, Reference, Sample};
pub use registry::FormerNames;
pub use step::Invocation;
pub use tensor_ref::{Loop, OpArg, TensorRef};
pub use typed_args::{ArgSlot, Arguments, FromArg, GeneratorArg, OperandArg, ScalarArg, TensorArg, TensorList};
pub use value::{Philox, Value, View};
pub use walk::Walk;
