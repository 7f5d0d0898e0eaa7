// For results whose neighbours' elements lie next to their own. A block takes a tile of results, VEC to a thread, and
// its other threads go down the tile, ITEMS rows in an iteration, so bandwidth bounds it. The blocks of a split tile
// take its iterations round-robin.
//
// A thread's results are one access if they are VECTORIZED. Otherwise they lie a row of threads apart, at any strides.

template <class S>
GC_INLINE States<S, VEC> fold_columns(const Params& p, const Index* starts, Index start, int lanes, S initial) {
  States<S, VEC> states;
  GC_UNROLL for (int own = 0; own < VEC; ++own)
    states.at[own] = initial;
  GC_NO_UNROLL for (Index first = start; first < p.count; first += p.splits * ITEMS * lanes) {
    Loaded<T, VEC> vectors[VECTORIZED ? ITEMS : 1] = {};
    T gathered[VECTORIZED ? 1 : ITEMS][VEC] = {};
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (item > 0 && first + item * lanes >= p.count) continue;
      const T* row = p.input + gc_offsets(p.reduced, first + item * lanes).of[0];
      if (VECTORIZED) vectors[item].load(row + starts[0]);
      else GC_UNROLL
        for (int own = 0; own < VEC; ++own) gathered[item][own] = row[starts[own]];
    }
    GC_UNROLL for (int own = 0; own < VEC; ++own) {
      Batch<ITEMS> batch;
      GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
        batch.at[item] = VECTORIZED ? vectors[item].at(own) : upcast(gathered[item][own]);
        batch.has[item] = item == 0 || first + item * lanes < p.count;
      }
      states.at[own] = absorb(p, states.at[own], batch, [=](int item) { return first + item * lanes; });
    }
  }
  return states;
}

GC_RESIDENT_KERNEL(reduce_columns, RESIDENT) {
  __shared__ State tile[THREADS * VEC];
  const int across = 1 << p.across_log2, lanes = THREADS >> p.across_log2, width = across * VEC;
  const int lane = threadIdx.x >> p.across_log2, column = (threadIdx.x & (across - 1)) * (VECTORIZED ? VEC : 1);
  const int apart = VECTORIZED ? 1 : across;
  Index split = GC_BLOCK;
  const Index first_result = gc_divide(split, p.tiles) * width;

  // Past the last result a thread reads that one again, which is cheaper than a test at each load.
  Index starts[VEC];
  const Index last = p.results - (VECTORIZED ? VEC : 1), start = split * ITEMS * lanes + lane;
  GC_UNROLL for (int own = 0; own < VEC; ++own)
    starts[own] = gc_offsets(p.kept, gc_min<Index>(first_result + column + own * apart, last)).of[0];
  const auto states = accumulate<VEC>(p, [&](auto initial) { return fold_columns(p, starts, start, lanes, initial); });
  GC_UNROLL for (int own = 0; own < VEC; ++own)
    tile[lane * width + column + own * apart] = states.at[own];
  merge_tile(p, tile, THREADS * VEC, width);
  GC_NO_UNROLL for (int i = threadIdx.x; i < width && first_result + i < p.results; i += THREADS)
    store_state(p, split, first_result + i, tile[i]);
}
