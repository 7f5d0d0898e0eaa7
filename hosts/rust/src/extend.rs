//! Adds ops, overrides and backends to this process.
//!
//! ```
//! # fn main() -> gemcut::Result<()> {
//! use gemcut::extend::{Override, register_override};
//! use gemcut::{Device, Error};
//!
//! // Declining passes the call on to the next implementation.
//! register_override("cpu", Override::new("cdist", "mine", |_planner| Err(Error::unsupported("not written yet"))))?;
//! assert_eq!(gemcut::host::op("cdist")?.implementations(Device::cpu()?), ["mine", "cpu simd", "composition"]);
//! # Ok(()) }
//! ```

pub use gemcut_runtime::registry::{register_backend, register_op, register_override};
pub use gemcut_runtime::{
    Arg, Args, Backend, Invocation, Kernel, KernelSpec, Memory, Operator, Override, Planner, Walk,
};
pub use gemcut_runtime::{Arguments, GeneratorArg, OperandArg, ScalarArg, TensorArg, TensorList, arguments};
pub use gemcut_runtime::{Arrangement, Case, Draw, Effort, Expected, Input, Inputs, OutputForm, Reference, Sample};
pub use gemcut_runtime::{Direction, Driver, Event, GraphHandle, Graphs, KernelHandle, Launch, Span, Streams};
pub use gemcut_runtime::{Loop, OpArg, TensorRef};
