// Stores 16 bytes a thread and does nothing else, to measure fill bandwidth.

GC_KERNEL(bench_fill) {
  const Index word = (GC_BLOCK * THREADS + (Index)threadIdx.x) * 4;
  gc_store(p.out + word, Pack<i32, 4>{{1, 1, 1, 1}});
}
