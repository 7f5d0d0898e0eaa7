// Merges the states that a split reduction left, in a fixed order. A block takes a tile of results, and its other
// threads go down their parts. There are few of them, so the latency of the launch bounds it.

GC_KERNEL(reduce_parts) {
  constexpr int ITEMS = 4;
  __shared__ State tile[THREADS];
  const int across = 1 << p.across_log2, lanes = THREADS >> p.across_log2;
  const Index result = GC_BLOCK * across + (threadIdx.x & (across - 1));
  State state = identity(p);
  GC_NO_UNROLL for (Index first = threadIdx.x >> p.across_log2; first < p.splits && result < p.results;
                  first += ITEMS * lanes) {
    State parts[ITEMS];
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Index split = first + item * lanes;
      parts[item] =
          split < p.splits ? State(((const gc_stored<State>*)p.parts)[split * p.results + result]) : identity(p);
    }
    state = merge(p, state, merge(p, merge(p, parts[0], parts[1]), merge(p, parts[2], parts[3])));
  }
  tile[threadIdx.x] = state;
  merge_tile(p, tile, THREADS, across);
  if (threadIdx.x < across && result < p.results) write_result(p, result, tile[threadIdx.x]);
}
