// Clusters the sample: a block finds the first row that is near its own, as that row's leader. Latency bounds it.
// Only speed depends on the answer, so four runs of features stand for them all.

constexpr int LANES = 8, RUNS = 4, RUN = 32, OWN = RUNS * RUN / LANES;
// As a share of the mean square, about where a product would cancel too much.
constexpr f32 NEAR = 0.35f;

GC_KERNEL(euclidean_leaders) {
  const Index batch = GC_BLOCK / THREADS, rows = sample_size(p), run_step = gc_max<Index>(p.k / RUNS, RUN);
  const int own_row = gc_min<Index>(GC_BLOCK % THREADS, rows - 1), lane = threadIdx.x % LANES;
  const auto read = [&](const T* row, int i) {
    const Index feature = i / (RUN / LANES) * run_step + i % (RUN / LANES) * LANES + lane;
    return feature < p.k ? gc_cast<f32>(row[feature * p.x1_feature]) : 0;
  };
  f32 own[OWN], square = 0;
  GC_UNROLL for (int i = 0; i < OWN; ++i) own[i] = read(sampled_row(p, batch, own_row), i);
  _Pragma("unroll 4") for (int turn = 0; turn < LANES; ++turn) {
    const T* const other = sampled_row(p, batch, gc_min<Index>(threadIdx.x - lane + turn, rows - 1));
    f32 sum = 0;
    GC_UNROLL for (int i = 0; i < OWN; ++i) {
      const f32 difference = own[i] - read(other, i);
      sum += difference * difference;
    }
    sum = reduce_lanes<LANES>(sum, [](f32 a, f32 b) { return a + b; });
    if (turn == lane) square = sum;
  }
  const bool counts = threadIdx.x < rows && square <= Limits<f32>::largest;
  const f32 mean = reduce_lanes<THREADS>(counts ? square / rows : 0, [](f32 a, f32 b) { return a + b; });
  const i32 candidate = counts && square < NEAR * mean ? threadIdx.x : own_row;
  const i32 leader = reduce_lanes<THREADS>(candidate, [](i32 a, i32 b) { return gc_min(a, b); });
  if (threadIdx.x == 0) p.leaders[GC_BLOCK] = GC_BLOCK % THREADS < rows ? leader : -1;
}
