// The prologue of `cdist_tiles` when it recomputes flagged pairs. A tile with none is done, and a tile with few takes a
// thread for each. That thread adds in the same order as the tiled loop, so both ways give the same bits.

// A pair alone costs about thirty times what it costs in a tile.
constexpr int FEW = TILE * TILE / 32;

// Says whether the tile is done. It is not if some pair needs scaling.
GC_COLD bool recompute_listed(const Params& p) {
  __shared__ u16 listed[FEW];
  __shared__ u32 count;
  const Rows rows = locate(p, GC_BLOCK, TILE);
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  GC_NO_UNROLL for (int first = threadIdx.x; first < TILE * TILE; first += 16 * THREADS) {
    f32 seen[16];
    GC_UNROLL for (int i = 0; i < 16; ++i) {
      const int row = (first + i * THREADS) / TILE, column = first % TILE;
      seen[i] =
          row < rows.down && column < rows.across ? gc_cast<f32>(rows.out[row * p.out_row + column * p.out_column]) : 0;
    }
    GC_UNROLL for (int i = 0; i < 16; ++i)
      if (seen[i] != seen[i]) listed[atomicAdd(&count, 1)] = first + i * THREADS;
  }
  __syncthreads();

  bool needs_tile = false;
  for (u32 slot = threadIdx.x; slot < count; slot += THREADS) {
    const int row = listed[slot] / TILE, column = listed[slot] % TILE;
    const T *x1 = rows.x1 + row * p.x1_row, *x2 = rows.x2 + column * p.x2_row;
    Acc run = 0, total = 0, largest = 0;
    for (Index start = 0; start < p.k; start += RUN) {
      _Pragma("unroll 8") for (Index k = start; k < gc_min<Index>(start + RUN, p.k); k += VEC) {
        const Vector<T, VEC> a = gc_load<VEC>(x1 + (VEC > 1 ? k : k * p.x1_feature)),
                             b = gc_load<VEC>(x2 + (VEC > 1 ? k : k * p.x2_feature));
        GC_UNROLL for (int i = 0; i < VEC; ++i) {
          const Acc d = gc_cast<Acc>(a.at[i]) - gc_cast<Acc>(b.at[i]);
          run = add_power(run, d, p.power);
          largest = gc_max_magnitude(largest, gc_abs(d));
        }
      }
      // A tile folds at the end of a whole run, to which it pads its last 16 features.
      if (FOLDS && start + RUN < p.k + 16) fold(total, run);
    }
    const bool out_of_range = is_out_of_range(p, total + run);
    if (out_of_range && !is_zero_or_not_finite(largest)) needs_tile = true;
    else
      rows.out[row * p.out_row + column * p.out_column] =
          gc_cast<Out>(out_of_range ? largest : root(total + run, p.inverse_power));
  }
  return !gc_block_any(needs_tile);
}

// An SM holds only one block, so no other hides its memory latency.
GC_INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// A tile ends by reading the distances that it keeps.
GC_INLINE void prefetch_distances(const Params& p) {
  constexpr int IN_LINE = 128 / sizeof(Out), LINES = TILE / IN_LINE;
  const Rows rows = locate(p, GC_BLOCK, TILE);
  for (int line = threadIdx.x; line < TILE * LINES; line += THREADS) {
    const Index row = line / LINES, column = line % LINES * IN_LINE;
    if (row < rows.down && column < rows.across) prefetch(rows.out + (row * p.out_row + column * p.out_column));
  }
}

// Whether the tile is done.
GC_INLINE bool try_recompute_pairs(const Params& p) {
  constexpr int STRIPS_DOWN = TILE / 16, STRIPS_ACROSS = TILE / 64;
  // Each block prefetches the counts of a block that will run later.
  const i64 ahead = ((i64)GC_BLOCK + p.across.value + 512) * (STRIPS_DOWN * STRIPS_ACROSS) + threadIdx.x;
  if (threadIdx.x < STRIPS_DOWN * STRIPS_ACROSS && ahead < p.flagged_count) prefetch(p.flagged + ahead);
  Index batch = GC_BLOCK;
  const Index across = gc_divide(batch, p.across) * STRIPS_ACROSS, down = gc_divide(batch, p.down) * STRIPS_DOWN,
              i = threadIdx.x % 32;
  const Index strip =
      (batch * p.flagged_down + down + i / STRIPS_ACROSS) * p.flagged_across + across + i % STRIPS_ACROSS;
  const u32 flagged = __reduce_add_sync(0xffffffffu, i < STRIPS_DOWN * STRIPS_ACROSS ? p.flagged[strip] : 0);
  if (flagged > FEW) {
    prefetch_distances(p);
    return false;
  }
  return flagged == 0 || recompute_listed(p);
}
