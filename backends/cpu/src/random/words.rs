//! Philox on a batch of counters, a counter to a lane.

use gemcut_ops::random::{KEY_STEPS, MULTIPLIERS, ROUNDS};

pub(super) const COUNTERS: usize = 64;
pub(super) const VALUES: usize = 4 * COUNTERS;

type Words = [[u32; COUNTERS]; 4];

/// Written for the compiler to vectorise: each word sits in a 64-bit lane, whose upper half is never read.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(super) fn words(seed: u64, first: u64) -> Words {
    const LANES: usize = 8;
    let mut all = [[0; COUNTERS]; 4];
    for start in (0..COUNTERS).step_by(LANES) {
        let mut words = [[0u64; LANES]; 4];
        for lane in 0..LANES {
            words[0][lane] = first.wrapping_add((start + lane) as u64);
            words[1][lane] = words[0][lane] >> 32;
        }
        let mut key = [seed as u32, (seed >> 32) as u32];
        for _ in 0..ROUNDS {
            for lane in 0..LANES {
                let a = (words[0][lane] & 0xffff_ffff) * u64::from(MULTIPLIERS[0]);
                let b = (words[2][lane] & 0xffff_ffff) * u64::from(MULTIPLIERS[1]);
                words[0][lane] = b >> 32 ^ words[1][lane] ^ u64::from(key[0]);
                words[2][lane] = a >> 32 ^ words[3][lane] ^ u64::from(key[1]);
                (words[1][lane], words[3][lane]) = (b, a);
            }
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        for (all, words) in all.iter_mut().zip(&words) {
            for lane in 0..LANES {
                all[start + lane] = words[lane] as u32;
            }
        }
    }
    all
}

/// A value from each word, in the order of the stream.
#[inline(always)]
pub(super) fn map_words<A>(seed: u64, first: u64, values: &mut [A; VALUES], value: impl Fn(u32) -> A) {
    let words = words(seed, first);
    for (counter, values) in values.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        *values =
            [value(words[0][counter]), value(words[1][counter]), value(words[2][counter]), value(words[3][counter])];
    }
}
