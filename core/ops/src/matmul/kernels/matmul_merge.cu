// Adds the splits' sums in order, and finishes them. A thread takes a result. The sums are few and still in cache,
// so latency bounds it.

GC_KERNEL(matmul_merge) {
  const Index position = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (position >= p.count) return;
  Acc sum = 0;
  _Pragma("unroll 8") for (Index split = 0; split < p.splits; ++split) sum += p.partials[split * p.count + position];
  finish(p, coordinates_of(p, position), sum);
}
