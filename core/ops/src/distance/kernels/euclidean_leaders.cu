// Clusters the sample. A block takes AT_ONCE of its rows, and finds for each the first that is near it, as its leader.
// A thread has one row's sampled features. Latency bounds it.

constexpr int AT_ONCE = 4, FEATURES = 16 * SAMPLED_PARTS;
// As a share of the mean square, about where a product would cancel too much.
constexpr f32 NEAR = 0.35f;

template <class V, class Combine> GC_INLINE Vector<V, AT_ONCE> reduce_each(Vector<V, AT_ONCE> own, Combine combine) {
  return reduce_lanes<THREADS>(own, [&](Vector<V, AT_ONCE> a, Vector<V, AT_ONCE> b) {
    GC_UNROLL for (int i = 0; i < AT_ONCE; ++i)
      a.at[i] = combine(a.at[i], b.at[i]);
    return a;
  });
}

GC_KERNEL(euclidean_leaders) {
  __shared__ f32 chosen[AT_ONCE][FEATURES];
  Index batch = GC_BLOCK;
  const int first = gc_divide(batch, p.parts) * AT_ONCE, own = threadIdx.x;
  const T* const row = sampled_row(p, batch, gc_min<Index>(own, p.sample - 1));
  f32 values[FEATURES] = {};
  GC_UNROLL for (int i = 0; i < FEATURES; i += VEC) {
    const Index feature = sampled_part(p, i / 16) * 16 + i % 16;
    if (feature >= p.k || own >= p.sample) continue;
    const Vector<T, VEC> vector = gc_load<VEC>(row + feature * p.x1_feature);
    GC_UNROLL for (int j = 0; j < VEC; ++j)
      values[i + j] = gc_cast<f32>(vector.at[j]);
  }
  if (own / AT_ONCE == first / AT_ONCE) GC_UNROLL
    for (int i = 0; i < FEATURES; ++i) chosen[own - first][i] = values[i];
  __syncthreads();

  Vector<f32, AT_ONCE> squares = {}, shares;
  GC_UNROLL for (int j = 0; j < AT_ONCE; ++j) {
    GC_UNROLL for (int i = 0; i < FEATURES; ++i)
      squares.at[j] += (values[i] - chosen[j][i]) * (values[i] - chosen[j][i]);
    if (own >= p.sample) squares.at[j] = not_a_number();
    shares.at[j] = squares.at[j] <= Limits<f32>::largest ? squares.at[j] / p.sample : 0;
  }
  const Vector<f32, AT_ONCE> means = reduce_each(shares, [](f32 a, f32 b) { return a + b; });
  Vector<i32, AT_ONCE> leaders;
  GC_UNROLL for (int j = 0; j < AT_ONCE; ++j)
    leaders.at[j] = squares.at[j] < NEAR * means.at[j] ? own : first + j;
  leaders = reduce_each(leaders, [](i32 a, i32 b) { return gc_min(a, b); });
  if (own == 0) gc_store(p.leaders + (batch * THREADS + first), leaders);
}
