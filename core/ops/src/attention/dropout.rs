//! Which weights attention drops. It is a hash of the seed, the query and the key, so that the gradient's threads can
//! draw any of them again. `attention.cuh` and `compose.rs` compute the same.

use gemcut_runtime::{DType, Error, Result, TensorArg};

use crate::common::require_like;

/// 2^32 over the golden ratio.
pub(super) const STEP: u32 = 0x9e37_79b9;
/// MurmurHash3's finaliser: each round folds the word by a shift, and multiplies it.
pub(super) const ROUNDS: [(u32, u32); 3] = [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35), (16, 1)];

#[derive(Clone, Copy, Debug)]
pub(super) struct Dropout<'a> {
    pub seed: TensorArg<'a>,
    /// A weight is dropped if the top 31 bits of its hash are below this.
    pub threshold: i32,
    pub kept_scale: f64,
}

impl<'a> Dropout<'a> {
    pub(super) fn new(p: f64, seed: Option<TensorArg<'a>>) -> Result<Option<Self>> {
        if !(0.0..=1.0).contains(&p) {
            return Err(Error::invalid("dropout_p", format!("must be from 0 to 1, got {p}")));
        }
        if p == 0.0 {
            return Ok(None);
        }
        let seed = seed.ok_or_else(|| Error::invalid("seed", "must be given with dropout"))?;
        require_like("seed", &seed, DType::I32, &[2])?;
        let kept_scale = if p == 1.0 { 0.0 } else { 1.0 / (1.0 - p) };
        Ok(Some(Self { seed, threshold: (p * 2f64.powi(31)) as i32, kept_scale }))
    }

    /// What a weight is multiplied by. `query` counts through the batch and the heads.
    pub(super) fn factor(&self, seed: [u32; 2], query: usize, key: usize) -> f64 {
        let mix = |word: u32| ROUNDS.iter().fold(word, |word, &(shift, by)| (word ^ word >> shift).wrapping_mul(by));
        let stepped = |word: u32, steps: usize| word.wrapping_add((steps as u32).wrapping_mul(STEP));
        let hash = mix(stepped(mix(mix(stepped(seed[0], query)) ^ seed[1]), key));
        if ((hash >> 1) as i32) < self.threshold { 0.0 } else { self.kept_scale }
    }
}
