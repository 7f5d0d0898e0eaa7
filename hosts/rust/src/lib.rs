//! Fast, exact tensor ops on CPUs, GPUs and plugin devices.
//!
//! ```
//! # fn main() -> gemcut::Result<()> {
//! use gemcut::{Device, Tensor};
//! let device = Device::preferred()?;
//! let points = Tensor::from_slice(&[0f32, 0.0, 3.0, 4.0], &[2, 2], device)?;
//! let distances = gemcut::cdist(&points, &points, 2.0)?;
//! assert_eq!(distances.to_vec::<f32>()?, [0.0, 5.0, 5.0, 0.0]);
//! # Ok(()) }
//! ```
//!
//! This page is the safe API, whose calls have finished when they return. [`host`] calls ops by name on your own
//! memory and stream, and [`extend`] adds ops, overrides and backends.
//!
//! What is documented here keeps working in every later release. Items that are hidden from these pages do not.

#[doc(hidden)]
pub mod dlpack;
pub mod extend;
pub mod host;
mod logging;
mod ops;
mod tensor;

pub use gemcut_runtime::registry::{load_heuristics, load_plugin};
pub use gemcut_runtime::{DType, Device, DeviceInfo, Element, Error, ErrorKind, Result, Scalar, bf16, f16};
pub use logging::log_to_stderr;
pub use ops::{Argument, Generator, Metric, call, cdist, cdist_backward, knn, randn, select_scatter};
pub use tensor::Tensor;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/adding-an-op.md")]
struct Manual;

// A crate that nothing refers to is not linked, and so registers nothing.
use {gemcut_amd as _, gemcut_nvidia as _, gemcut_ops as _, gemcut_sim as _};
