//! Each adapter turns an overload's arguments into its op's, and declines what PyTorch would answer differently.

pub(crate) mod attention;
pub(crate) mod channel_norm;
pub(crate) mod common;
pub(crate) mod convolution;
pub(crate) mod copy;
pub(crate) mod distance;
pub(crate) mod fill;
pub(crate) mod foreach;
pub(crate) mod indexing;
pub(crate) mod matmul;
pub(crate) mod pointwise;
pub(crate) mod random;
pub(crate) mod reduction;
pub(crate) mod rowwise;
pub(crate) mod scan;
pub(crate) mod search;
pub(crate) mod sort;
pub(crate) mod spatial;
