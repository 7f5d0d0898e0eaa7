// Adds up a gradient's partial sums in a fixed order, a thread to an element. They are still in cache.

GC_KERNEL(cdist_backward_sum) {
  const Index element = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (element >= p.count) return;
  // Sixteen at a time, which keeps both the loads in flight and the rounding error small.
  Acc total = 0;
  for (Index first = 0; first < p.splits; first += 16) {
    Acc run = 0;
    GC_UNROLL for (int i = 0; i < 16; ++i)
      run += first + i < p.splits ? p.partials[(first + i) * p.count + element] : 0;
    total += run;
  }
  p.out[gc_offsets(p.out_walk, element).of[0]] = gc_cast<T>(total);
}
