// For results whose neighbours' elements lie next to their own. A block takes a tile of results, PACK to a thread, and
// its other threads go down the tile, ITEMS rows in a turn, so bandwidth bounds it. The blocks of a split tile take
// its turns in rotation.
//
// A thread's results are one access if they are PACKED. Otherwise they lie a row of threads apart, at any strides.

GC_RESIDENT_KERNEL(reduce_columns, RESIDENT) {
  __shared__ State tile[THREADS * PACK];
  const int across = 1 << p.across_log2, lanes = THREADS >> p.across_log2, width = across * PACK;
  const int lane = threadIdx.x >> p.across_log2, column = (threadIdx.x & (across - 1)) * (PACKED ? PACK : 1);
  const int apart = PACKED ? 1 : across;
  Index split = GC_BLOCK;
  const Index first_result = gc_divide(split, p.tiles) * width;

  // Past the last result a thread reads that one again, which is cheaper than a test at each load.
  Index starts[PACK];
  State states[PACK];
  GC_UNROLL for (int own = 0; own < PACK; ++own) {
    starts[own] = gc_offsets(p.kept, gc_min<Index>(first_result + column + own * apart, p.results - (PACKED ? PACK : 1))).of[0];
    states[own] = identity(p);
  }
  GC_NO_UNROLL for (Index first = split * ITEMS * lanes + lane; first < p.count; first += p.splits * ITEMS * lanes) {
    Loaded<T, PACK> packs[PACKED ? ITEMS : 1] = {};
    T gathered[PACKED ? 1 : ITEMS][PACK] = {};
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (item > 0 && first + item * lanes >= p.count) continue;
      const T* row = p.input + gc_offsets(p.reduced, first + item * lanes).of[0];
      if (PACKED) packs[item].load(row + starts[0]);
      else GC_UNROLL for (int own = 0; own < PACK; ++own) gathered[item][own] = row[starts[own]];
    }
    GC_UNROLL for (int own = 0; own < PACK; ++own) {
      Batch<ITEMS> batch;
      GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
        batch.at[item] = PACKED ? packs[item].at(own) : widen(gathered[item][own]);
        batch.has[item] = item == 0 || first + item * lanes < p.count;
      }
      states[own] = merge(p, states[own], summarise(p, batch, [=](int item) { return first + item * lanes; }));
    }
  }
  GC_UNROLL for (int own = 0; own < PACK; ++own) tile[lane * width + column + own * apart] = states[own];
  merge_tile(p, tile, THREADS * PACK, width);
  GC_NO_UNROLL for (int i = threadIdx.x; i < width && first_result + i < p.results; i += THREADS)
    deliver(p, split, first_result + i, tile[i]);
}
