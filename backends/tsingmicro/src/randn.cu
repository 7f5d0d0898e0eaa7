// randn. A block takes `span` values, and each of its lanes turns every THREADS-th counter into four. A counter
// follows from the element's number alone, so the span cannot move a value. Philox's multiplications bound it.

// sqrt(-2 ln u) for u = (word + 1/2) / 2^32. Near 1, only 1 - u has enough digits.
GC_INLINE f32 radius(u32 word) {
  const bool near_one = word >> 31;
  const f32 small = (f32)(near_one ? ~word : word) * 0x1p-32f + 0x1p-33f;
  return sqrtf(-2 * (near_one ? log1pf(-small) : logf(small)));
}

GC_KERNEL(tsingmicro_randn) {
  const Index end = gc_min(p.count, (GC_BLOCK + 1) * p.span);
  for (Index first = GC_BLOCK * p.span + 4 * (Index)threadIdx.x; first < end; first += 4 * THREADS) {
    const Vector<u32, 4> words = gc_philox(gc_seed(p.generator), gc_offset(p.generator) + first / 4, 0);
    f32 unit[4];
    cos_sin(words.at[1], unit[0], unit[1]);
    cos_sin(words.at[3], unit[2], unit[3]);
    const f32 radii[2] = {radius(words.at[0]), radius(words.at[2])};
    GC_UNROLL for (int i = 0; i < 4; ++i)
      if (first + i < end) p.out[gc_offsets(p.walk, first + i).of[0]] = gc_cast<T>(radii[i / 2] * unit[i]);
  }
}
