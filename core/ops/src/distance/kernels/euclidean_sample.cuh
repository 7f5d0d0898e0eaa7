// The sample of x1's rows from which the centres come.

// One from each stretch, at a place that no period in the rows can match.
GC_INLINE const T* sampled_row(const Params& p, Index batch, u32 i) {
  Index row = i * (p.m / p.sample) + i * (p.m % p.sample) / p.sample;
  row += gc_mulhi(i * i * 0x9e3779b9u, p.m / p.sample);
  return p.x1 + (gc_offsets(p.batch, batch).of[0] + row * p.x1_row);
}
