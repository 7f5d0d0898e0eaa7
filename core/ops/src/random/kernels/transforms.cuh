// As in `transforms.rs`, to the bit: every operation is correctly rounded, and none is left for a compiler to fuse.

// -ln u, for u = (word + 1/2) / 2^32.
GC_INLINE f32 standard_exponential(u32 word) {
  const u32 bits = gc_bit_cast<u32>(fmaf((f32)word, 0x1p-32f, 0x1p-33f));
  const u32 doublings = (0x3fb504f3u - bits) >> 23;
  const f32 rest =
      doublings == 0 ? fmaf((f32)~word, 0x1p-32f, 0x1p-33f) : 1 - gc_bit_cast<f32>(bits + (doublings << 23));
  const f32 s = rest / (2 - rest), square = s * s;
  const f32 series =
      fmaf(fmaf(fmaf(fmaf(2.0f / 9, square, 2.0f / 7), square, 2.0f / 5), square, 2.0f / 3), square, 2.0f);
  return fmaf((f32)doublings, 0.693147182f, s * series);
}

// An integer below `span` for each of a counter's four elements.
GC_INLINE Vector<u64, 4> integers_below(u64 span, u64 seed, u64 counter) {
  Vector<u64, 4> products = {};
  GC_NO_UNROLL for (int digit = 2; digit >= 0; --digit) {
    const Vector<u32, 4> words = gc_philox(seed, counter, digit);
    GC_UNROLL for (int i = 0; i < 4; ++i) {
      const u64 low = (u64)words.at[i] * (u32)span + (u32)products.at[i];
      products.at[i] = words.at[i] * (span >> 32) + (products.at[i] >> 32) + (low >> 32);
    }
  }
  return products;
}

// Fails the call. No index is within a size of -1, by which the host knows the cause.
GC_INLINE void report_probability(Fault* fault, int argument, i64 position) {
  gc_check_index(fault, argument, position, 0, -1);
}
