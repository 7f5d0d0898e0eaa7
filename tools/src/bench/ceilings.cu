// Fills with ones, one 16-byte store a thread. If it COMPUTES, each is first put through rounds of multiply-adds, in
// four chains that the compiler cannot shorten.

GC_KERNEL(ceiling) {
  Vector<f32, 4> sums = {{1, 1, 1, 1}};
  if (COMPUTES) {
    GC_UNROLL for (int i = 0; i < 4; ++i)
      sums.at[i] += p.zero * (f32)(threadIdx.x + i);
    GC_NO_UNROLL for (Index round = 0; round < p.rounds; ++round) GC_UNROLL
      for (int i = 0; i < PER_ROUND; ++i) sums.at[i % 4] = fmaf(sums.at[i % 4], sums.at[i % 4], p.zero);
  }
  gc_store(p.out + (GC_BLOCK * THREADS + (Index)threadIdx.x) * 4, sums);
}
