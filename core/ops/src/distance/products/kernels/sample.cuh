// The sample of x1's rows from which the centres come. It has a row for each thread, or all of them.

GC_INLINE Index sample_size(const Params& p) { return gc_min<Index>(p.m, THREADS); }

// One from each stretch, at a place that no period in the rows can match.
GC_INLINE const T* sampled_row(const Params& p, Index batch, u32 i) {
  const Index row = p.m <= THREADS ? i : (i64)p.m * i / THREADS + gc_mulhi(i * i * 0x9e3779b9u, p.m / THREADS);
  return p.x1 + (gc_offsets(p.batch, batch).of[0] + row * p.x1_row);
}
