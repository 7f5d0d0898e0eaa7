//! The instruction set that kernels dispatch on.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The best that this processor has.
pub(crate) static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);
