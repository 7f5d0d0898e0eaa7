// A thread turns ITEMS counters into four values each, by `transform(words, counter)`, and stores them as a vector.

template <class Transform> GC_INLINE void draw(const Params& p, Transform transform) {
  const u64 seed = gc_seed(p.generator), offset = gc_offset(p.generator);
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index counter = (GC_BLOCK * ITEMS + item) * THREADS + (Index)threadIdx.x, first = 4 * counter;
    if (first >= p.count) return;
    const Vector<T, 4> values = transform(gc_philox(seed, offset + counter, 0), counter);
    if (VECTORIZED && first + 4 <= p.count) {
      gc_store(p.out + first, values);
    } else {
      GC_UNROLL for (int i = 0; i < 4; ++i)
        if (first + i < p.count) p.out[gc_offsets(p.walk, first + i).of[0]] = values.at[i];
    }
  }
}
