// Finds a point near the middle of a block of points, a thread for each feature. Latency bounds it. Any point gives the
// right neighbours, but a central one gives tight bounds. It is a median of three means, which an outlier cannot move.

constexpr int LANES = 8, SAMPLE = THREADS / LANES;

GC_KERNEL(knn_centre) {
  Index batch = GC_BLOCK;
  const Index feature = gc_divide(batch, p.parts) * THREADS + (Index)threadIdx.x;
  const auto sampled = [&](u32 i) {
    return point_row(p, batch, (i64)p.point_count * i / SAMPLE + gc_mulhi(i * i * 0x9e3779b9u, p.point_count / SAMPLE));
  };
  f32 scale = 1;
  if (METRIC == COSINE) {
    const Point* const row = sampled(threadIdx.x / LANES);
    f64 square = 0;
    _Pragma("unroll 8") for (Index i = threadIdx.x % LANES; i < p.features; i += LANES) {
      const f64 value = gc_cast<f64>(row[i * p.points_feature]);
      square += value * value;
    }
    square = reduce_lanes<LANES>(square, [](f64 a, f64 b) { return a + b; });
    scale = square > 0 ? gc_rsqrt(square) : 0;
  }
  const f32* const scales = exchange<LANES, true>(scale);
  if (feature >= p.padded_features) return;
  f32 means[3] = {};
  GC_UNROLL for (int i = 0; i < SAMPLE / 3 * 3; ++i)
    if (feature < p.features)
      means[i % 3] += gc_cast<f32>(sampled(i)[feature * p.points_feature]) * scales[i] / (SAMPLE / 3);
  const f32 median = fmaxf(fminf(means[0], means[1]), fminf(fmaxf(means[0], means[1]), means[2]));
  p.centre[batch * p.padded_features + feature] = fabsf(median) <= Limits<f32>::largest ? median : 0;
}
