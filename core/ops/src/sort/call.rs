//! A checked call of `sort`, or of `topk`, which keeps the start of a sort.

use gemcut_runtime::{Args, Error, Layout, Result, TensorArg, arguments};

use crate::common::lines::{Lines, dim_of};

arguments! {
    pub(super) struct SortArgs<'a> {
        input: TensorArg<'a>,
        dim: i64 = -1_i64,
        descending: bool = false,
    }

    pub(super) struct TopkArgs<'a> {
        input: TensorArg<'a>,
        k: i64,
        dim: i64 = -1_i64,
        largest: bool = true,
    }
}

/// What a call keeps of each line.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Selection<'a> {
    pub input: TensorArg<'a>,
    pub dim: i64,
    /// How many, from the start of the sorted line.
    pub kept: usize,
    pub descending: bool,
}

impl<'a> Selection<'a> {
    /// Checks the arguments of the op named `op`.
    pub fn new(op: &str, args: &'a Args) -> Result<Self> {
        if op == "topk" {
            let TopkArgs { input, k, dim, largest } = args.read();
            return Self::check(input, Some(k), dim, largest);
        }
        let SortArgs { input, dim, descending } = args.read();
        Self::check(input, None, dim, descending)
    }

    fn check(input: TensorArg<'a>, k: Option<i64>, dim: i64, descending: bool) -> Result<Self> {
        let (_, length) = dim_of(&input, dim)?;
        if u32::try_from(length).is_err() {
            return Err(Error::invalid("input", format!("must have under 2^32 elements along dim, got {length}")));
        }
        let k = k.unwrap_or(length as i64);
        // The result of a 0-d tensor has no dimension that could be empty.
        let fewest = i64::from(input.rank() == 0);
        if !(fewest..=length as i64).contains(&k) {
            return Err(Error::invalid("k", format!("must be from {fewest} to {length}, got {k}")));
        }
        Ok(Self { input, dim, kept: k as usize, descending })
    }

    /// The lines of the input, the values and the indices.
    pub fn lines(&self, outputs: &[Layout]) -> Result<Lines<3>> {
        Lines::new([&self.input, &outputs[0], &outputs[1]], self.dim)
    }
}
