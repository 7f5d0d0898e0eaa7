// Dropout of whole vectors. A thread loads ITEMS vectors, draws their words while the loads are in flight, and stores
// the results and the mask, so bandwidth bounds it. `words_for(vector, part)` gives the words of four of a vector's
// elements.

GC_INLINE T dropped(const Params& p, T value, bool is_kept) {
  return gc_cast<T>(gc_cast<Acc>(value) * (is_kept ? p.scale : Acc(0)));
}

template <int WIDTH, class Words> GC_INLINE void drop_vectors(const Params& p, Words words_for) {
  const Index first = GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x;
  const Index vectors = p.count / WIDTH;
  // Held as words, so that no instruction has to wait for a load in order to unpack it.
  Vector<u32, WIDTH * sizeof(T) / 4> loaded[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    if (first + item * THREADS < vectors)
      loaded[item] = gc_load<WIDTH * sizeof(T) / 4>((const u32*)(p.input + (first + item * THREADS) * WIDTH));
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index vector = first + item * THREADS;
    if (vector >= vectors) return;
    Vector<u8, WIDTH> kept;
    GC_UNROLL for (int part = 0; part < WIDTH / 4; ++part) {
      const Vector<u32, 4> words = words_for(vector, part);
      GC_UNROLL for (int i = 0; i < 4; ++i)
        kept.at[4 * part + i] = words.at[i] < p.limit;
    }
    Vector<T, WIDTH> values = gc_bit_cast<Vector<T, WIDTH>>(loaded[item]);
    GC_UNROLL for (int lane = 0; lane < WIDTH; ++lane)
      values.at[lane] = dropped(p, values.at[lane], kept.at[lane]);
    gc_store(p.out + vector * WIDTH, values);
    gc_store(p.mask + vector * WIDTH, kept);
  }
}
