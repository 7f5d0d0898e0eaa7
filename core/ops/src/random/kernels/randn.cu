// randn and normal: a pair of values from each pair of words. In f32 fill bandwidth bounds it; in the other types,
// Philox's multiplications or the f64 functions do.

// -2 ln u for u = (word + 1/2) / 2^32. Near u = 1, f32 cannot hold u and a fast logarithm is all error,
// so a series in 1 - u takes over.
GC_INLINE Acc squared_radius(u32 word) {
  constexpr Acc STEP = 0x1p-32, HALF_STEP = 0x1p-33, MINUS_TWO_LN2 = -1.3862943611198906;
  const Acc by_logarithm = MINUS_TWO_LN2 * gc_fast_log2((Acc)word * STEP + HALF_STEP);
  if constexpr (sizeof(Acc) == 8) return by_logarithm;
  const Acc rest = (Acc)(i32)word * -STEP - HALF_STEP;
  return word >= 0xfc000000u ? rest * (2 + rest * (1 + rest * Acc(2.0 / 3))) : by_logarithm;
}

GC_INLINE T scaled(const Params& p, Acc standard) { return gc_cast<T>(SCALED ? standard * p.std + p.mean : standard); }

GC_KERNEL(randn) {
  draw(p, [&](Vector<u32, 4> words, Index) {
    Vector<T, 4> values;
    GC_UNROLL for (int i = 0; i < 4; i += 2) {
      // Read as signed, the word gives the same angle within [-pi, pi], where the fast functions are precise.
      const Acc angle = (Acc)(i32)words.at[i + 1] * Acc(6.283185307179586 * 0x1p-32);
      const Acc radius = gc_fast_sqrt(squared_radius(words.at[i]));
      values.at[i] = scaled(p, radius * gc_fast_cos(angle));
      values.at[i + 1] = scaled(p, radius * gc_fast_sin(angle));
    }
    return values;
  });
}
