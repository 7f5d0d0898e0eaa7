//! Gemcut's ops on [candle](candle_core)'s tensors, with gradients. They read any strides where the data lies, and write
//! into candle's own memory. They run on the CPU and, with the feature `cuda`, on candle's CUDA stream.
//!
//! ```
//! # fn main() -> candle_core::Result<()> {
//! use candle_core::{Device, Var};
//! let points = Var::new(&[[0f32, 0.0], [3.0, 4.0]], &Device::Cpu)?;
//! let distances = gemcut_candle::cdist(&points, &points, 2.0)?;
//! assert_eq!(distances.to_vec2::<f32>()?, [[0.0, 5.0], [5.0, 0.0]]);
//! assert!(distances.sum_all()?.backward()?.get(&points).is_some());
//! # Ok(()) }
//! ```

mod call;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod knn;
mod ops;

pub use gemcut::Metric;
pub use knn::knn;
pub use ops::{cdist, select_scatter};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust-and-c.md")]
struct Manual;
