// PyTorch's stream for a new tensor. A thread takes four neighbouring columns of it for a few rounds, and each round
// gives it a vector in each of four rows. `transform` turns a counter's words into a value for each row.

constexpr f32 STEP = 0x1p-32f;
// In (0, 1].
GC_INLINE f32 to_uniform(u32 word) { return fmaf((f32)word, STEP, STEP / 2); }

template <class Transform> GC_INLINE void aten_draw(const Params& p, Transform transform) {
  const u64 seed = gc_seed(p.generator), offset = gc_offset(p.generator) / 4;
  Index group = GC_BLOCK;
  const Index column = 4 * (gc_divide(group, p.across) * THREADS + (Index)threadIdx.x);
  GC_NO_UNROLL for (Index round = group * p.rounds; round < (group + 1) * p.rounds; ++round) {
    const Index first = 4 * round * p.columns + column;
    if (first >= p.count) return;
    Vector<T, 4> rows[4];
    GC_UNROLL for (int i = 0; i < 4; ++i) {
      const Vector<T, 4> values = transform(gc_philox(seed, offset + round, (u32)column + i));
      GC_UNROLL for (int lane = 0; lane < 4; ++lane)
        rows[lane].at[i] = values.at[lane];
    }
    if (VECTORIZED && first + 3 * p.columns + 4 <= p.count) {
      GC_UNROLL for (int lane = 0; lane < 4; ++lane)
        gc_store(p.out + (first + lane * p.columns), rows[lane]);
      continue;
    }
    GC_UNROLL for (int lane = 0; lane < 4; ++lane) GC_UNROLL
      for (int i = 0; i < 4; ++i)
        if (first + lane * p.columns + i < p.count) p.out[first + lane * p.columns + i] = rows[lane].at[i];
  }
}
