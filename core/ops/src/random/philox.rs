//! The definition of the random stream: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), then Box-Muller.

/// The round function's multipliers.
pub const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What each round adds to the key.
pub const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
/// The number of rounds.
pub const ROUNDS: usize = 10;

/// Four random words.
pub fn philox(seed: u64, counter: u128) -> [u32; 4] {
    let mut key = [seed as u32, (seed >> 32) as u32];
    let mut words = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..ROUNDS {
        let [a, b] = [0, 1].map(|i| u64::from(MULTIPLIERS[i]) * u64::from(words[2 * i]));
        words = [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
        key = [0, 1].map(|i| key[i].wrapping_add(KEY_STEPS[i]));
    }
    words
}

/// Two normal values from two words. The half keeps the logarithm's argument away from 0 and 1.
pub fn box_muller(radial: u32, angular: u32) -> [f64; 2] {
    let scale = 0.5f64.powi(32);
    let radius = (-2.0 * ((f64::from(radial) + 0.5) * scale).ln()).sqrt();
    let angle = std::f64::consts::TAU * f64::from(angular) * scale;
    [radius * angle.cos(), radius * angle.sin()]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known answers that the algorithm's authors publish with Random123.
    #[test]
    fn philox_matches_its_published_vectors() {
        assert_eq!(philox(0, 0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox(u64::MAX, u128::MAX), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
        assert_eq!(
            philox(0x299f31d0_a4093822, 0x03707344_13198a2e_85a308d3_243f6a88),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }

    #[test]
    fn the_extreme_words_give_finite_values() {
        assert!((box_muller(0, 0)[0] - 6.763_705_6).abs() < 1e-6);
        assert!((box_muller(u32::MAX, u32::MAX)[0] - 1.525_878_9e-5).abs() < 1e-12);
    }
}
