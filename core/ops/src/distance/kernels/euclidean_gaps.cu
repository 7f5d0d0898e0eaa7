// The squared distances between the centres, a block for each and LANES threads for each other. Latency bounds it.

constexpr int LANES = 16;

GC_KERNEL(euclidean_gaps) {
  Index batch = GC_BLOCK;
  const int first = gc_divide(batch, p.parts) * (THREADS / LANES), other = first + threadIdx.x / LANES;
  const int own = gc_divide(batch, p.most_centres), count = p.centre_counts[batch];
  if (count == 1 || own >= count || first >= count) return;
  const f32 *const a = centre_of(p, batch, own), *const b = centre_of(p, batch, gc_min(other, count - 1));
  f64 sum = 0;
  _Pragma("unroll 8") for (Index feature = threadIdx.x % LANES * 4; feature < p.steps * DEPTH; feature += LANES * 4) {
    const Vector<f32, 4> x = gc_load<4>(a + feature), y = gc_load<4>(b + feature);
    f32 square = 0;
    GC_UNROLL for (int i = 0; i < 4; ++i)
      square += (x.at[i] - y.at[i]) * (x.at[i] - y.at[i]);
    sum += square;
  }
  sum = reduce_lanes<LANES>(sum, [](f64 a, f64 b) { return a + b; });
  if (threadIdx.x % LANES == 0) p.gaps[(batch * CENTRES + own) * CENTRES + other] = sum;
}
