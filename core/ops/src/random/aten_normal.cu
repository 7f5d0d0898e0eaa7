// PyTorch's normal stream. A thread takes four neighbouring columns of it for a few rounds, and each round gives it a
// pack in each of four rows. Every rounding is PyTorch's, so the exact logarithm and square root bound it.

GC_KERNEL(aten_normal) {
  constexpr f32 STEP = 0x1p-32f, ANGLE_STEP = STEP * 6.2831855f;
  const u64 seed = gc_seed(p.generator), offset = gc_offset(p.generator) / 4;
  Index group = GC_BLOCK;
  const Index column = 4 * (gc_divide(group, p.across) * THREADS + (Index)threadIdx.x);
  GC_NO_UNROLL for (Index round = group * p.rounds; round < (group + 1) * p.rounds; ++round) {
    const Index first = 4 * round * p.columns + column;
    if (first >= p.count) return;
    Pack<T, 4> rows[4];
    GC_UNROLL for (int i = 0; i < 4; ++i) {
      const Pack<u32, 4> words = gc_philox(seed, offset + round, (u32)column + i);
      GC_UNROLL for (int lane = 0; lane < 4; lane += 2) {
        const f32 radius = gc_sqrt_normal(-2 * logf(fmaf((f32)words.at[lane], STEP, STEP / 2)));
        const f32 angle = fmaf((f32)words.at[lane + 1], ANGLE_STEP, ANGLE_STEP / 2);
        rows[lane].at[i] = gc_cast<T>(fmaf(gc_fast_sinf(angle) * radius, p.std, p.mean));
        rows[lane + 1].at[i] = gc_cast<T>(fmaf(gc_fast_cosf(angle) * radius, p.std, p.mean));
      }
    }
    if (PACKED && first + 3 * p.columns + 4 <= p.count) {
      GC_UNROLL for (int lane = 0; lane < 4; ++lane) gc_store(p.out + (first + lane * p.columns), rows[lane]);
      continue;
    }
    GC_UNROLL for (int lane = 0; lane < 4; ++lane)
      GC_UNROLL for (int i = 0; i < 4; ++i)
        if (first + lane * p.columns + i < p.count) p.out[first + lane * p.columns + i] = rows[lane].at[i];
  }
}
