// dropout. Row-major tensors go in vectors. Others go an element at a time in the order of the output's memory, where
// each element costs a whole counter, so Philox's multiplications bound it.

GC_INLINE void drop_one(const Params& p, u64 seed, u64 offset, Index position) {
  const Offsets<Index, 4> at = gc_offsets(p.walk, position);
  const T value = p.input[at.of[0]];
  const Index element = at.of[3];
  const Vector<u32, 4> words = gc_philox(seed, offset + (element >> 2), 0);
  const u32 word = element & 2 ? (element & 1 ? words.at[3] : words.at[2]) : (element & 1 ? words.at[1] : words.at[0]);
  p.out[at.of[1]] = dropped(p, value, word < p.limit);
  p.mask[at.of[2]] = word < p.limit;
}

GC_KERNEL(dropout) {
  const u64 seed = gc_seed(p.generator), offset = gc_offset(p.generator);
  const Index first = GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x;
  if constexpr (VEC > 1) {
    drop_vectors<VEC>(p,
                      [&](Index vector, int part) { return gc_philox(seed, offset + (vector * (VEC / 4) + part), 0); });
    if (first != 0) return;
    GC_NO_UNROLL for (Index position = p.count / VEC * VEC; position < p.count; ++position)
      drop_one(p, seed, offset, position);
  } else {
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      if (first + item * THREADS < p.count) drop_one(p, seed, offset, first + item * THREADS);
  }
}
