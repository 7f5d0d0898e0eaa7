//! Write a Gemcut backend in Rust, and ship it as one dynamic library.
//!
//! Implement [`Driver`], describe the rest with a [`Backend`], and name the function that builds it in
//! [`export_backend!`]. `gemcut new-backend` writes a whole crate to start from.
//!
//! ```
//! use gemcut_plugin::{Backend, DeviceInfo, Driver, Result};
//!
//! struct Acme;
//!
//! // SAFETY: the default methods describe host memory.
//! unsafe impl Driver for Acme {
//!     fn devices(&self) -> Result<Vec<DeviceInfo>> {
//!         Ok(vec![DeviceInfo::new("Acme One", "acme1")])
//!     }
//! }
//!
//! gemcut_plugin::export_backend!(|| Backend::new("acme", Acme));
//! ```

pub use gemcut_expression::{Bits, Expression, Instruction, Node, Strips, to_bits};
#[doc(hidden)]
pub use gemcut_runtime::plugin as __abi;
pub use gemcut_runtime::{
    Arg, Args, Backend, Invocation, Kernel, KernelSpec, Layout, Memory, Override, Philox, Planner, Walk,
};
pub use gemcut_runtime::{DType, DeviceInfo, Direction, Driver, Error, ErrorKind, Event, KernelHandle, Launch, Result};
pub use gemcut_runtime::{GeneratorArg, OperandArg, ScalarArg, TensorArg, TensorList, arguments};
pub use gemcut_runtime::{GraphHandle, Graphs, Loop, OpArg, Scalar, Span, Stream, Streams, TensorRef, Value};
#[cfg(feature = "simulator")]
pub use gemcut_simulator::{Chip, ChipTensor, Simulator};

/// Exports the [`Backend`] that a function builds as this library's plugin. Building it must touch no hardware.
///
/// A panic anywhere in the plugin becomes an error in the host, so the crate must not be built with `panic = "abort"`.
#[macro_export]
macro_rules! export_backend {
    ($backend:expr) => {
        const _: () = {
            assert!(cfg!(panic = "unwind"), "a Gemcut plugin needs panic = \"unwind\", or a panic would end its host");

            #[unsafe(no_mangle)]
            unsafe extern "C" fn gemcut_plugin(
                _host: *const $crate::__abi::GemcutHost,
                error: *const $crate::__abi::GemcutSink,
            ) -> *const $crate::__abi::GemcutPlugin {
                let backend: fn() -> $crate::Backend = $backend;
                // SAFETY: the host passes a valid sink.
                unsafe { $crate::__abi::export(backend, error) }
            }
        };
    };
}
