//! From the stream's words to values that are the same to the bit on every device, as in `transforms.cuh`.

use super::philox::philox;

/// `-ln u` for `u = (word + 1/2) / 2^32`. Devices' logarithms differ in the last place, so this is a series.
#[inline(always)]
pub fn standard_exponential(word: u32) -> f32 {
    const STEP: f32 = 1.0 / 4_294_967_296.0;
    let fraction = |word: u32| (word as f32).mul_add(STEP, STEP / 2.0);
    let bits = fraction(word).to_bits();
    // So many bring u between √½ and √2. With none, 1 - u comes from the word, since f32 cannot hold a u near 1.
    let doublings = (std::f32::consts::SQRT_2.to_bits() - bits) >> 23;
    let rest = if doublings == 0 { fraction(!word) } else { 1.0 - f32::from_bits(bits + (doublings << 23)) };
    // -ln(1 - rest) = 2 atanh(s)
    let s = rest / (2.0 - rest);
    let series =
        [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0].into_iter().fold(2f32 / 9.0, |sum, term| sum.mul_add(s * s, term));
    (doublings as f32).mul_add(std::f32::consts::LN_2, s * series)
}

/// An integer below `span` for each of a counter's four elements: `span` times a fraction of 96 bits, rounded down.
/// The fraction's three digits are the element's words when the counter's high half is 0, 1 and 2.
pub fn integers_below(span: u64, seed: u64, counter: u64) -> [u64; 4] {
    (0..3).rev().fold([0; 4], |products, digit: u128| {
        let words = philox(seed, digit << 64 | u128::from(counter));
        std::array::from_fn(|i| ((u128::from(words[i]) * u128::from(span) + u128::from(products[i])) >> 32) as u64)
    })
}

#[test]
fn the_exponential_is_within_three_epsilons() {
    let spread = (0..=u32::MAX).step_by(40_009);
    for word in spread.chain(0..1000).chain(u32::MAX - 1000..=u32::MAX) {
        let truth = -((f64::from(word) + 0.5) * 0.5f64.powi(32)).ln();
        let error = (f64::from(standard_exponential(word)) - truth).abs();
        assert!(error <= 3.0 * f64::from(f32::EPSILON) * truth, "{word}: {error:e} of {truth}");
    }
}
