// The prologue of `cdist_tiles` when it recomputes flagged pairs. A tile with none is done, and a tile with few takes
// LANES threads for each.

constexpr int LANES = 8;
// A pair alone costs about so many times what it costs in a tile.
constexpr int FEW = TILE * TILE / 16;

// Says whether the tile is done. It is not if some pair needs scaling.
GC_COLD bool recompute_listed(const Params& p) {
  __shared__ u16 listed[FEW];
  const Rows rows = locate(p, GC_BLOCK, TILE);
  // A bit for each of this thread's pairs.
  u64 flags = 0;
  u32 own_count = 0, count = 0;
  GC_UNROLL for (int first = 0; first < TILE * TILE / THREADS; first += 16) {
    f32 seen[16];
    GC_UNROLL for (int i = 0; i < 16; ++i) {
      const int row = ((first + i) * THREADS + threadIdx.x) / TILE, column = threadIdx.x % TILE;
      seen[i] =
          row < rows.down && column < rows.across ? gc_cast<f32>(rows.out[row * p.out_row + column * p.out_column]) : 0;
    }
    GC_UNROLL for (int i = 0; i < 16; ++i)
      if (seen[i] != seen[i]) flags |= 1ull << (first + i), ++own_count;
  }
  for (u32 place = sum_before(own_count, count), pair = threadIdx.x; flags != 0; flags >>= 1, pair += THREADS)
    if (flags & 1) listed[place++] = pair;
  __syncthreads();

  bool needs_tile = false;
  for (u32 first = 0; first < count; first += THREADS / LANES) {
    // Threads past the last pair take part in the shuffles, and read nothing.
    const u32 slot = first + threadIdx.x / LANES, pair = listed[gc_min(slot, count - 1)];
    const Index row = pair / TILE, column = pair % TILE, features = slot < count ? p.k : 0;
    const T *x1 = rows.x1 + row * p.x1_row, *x2 = rows.x2 + column * p.x2_row;
    Acc run = 0, total = 0, largest = 0;
    for (Index start = threadIdx.x % LANES * VEC; start < features; start += LANES * RUN) {
      _Pragma("unroll 8") for (Index k = start; k < gc_min<Index>(start + LANES * RUN, features); k += LANES * VEC) {
        const Vector<T, VEC> a = gc_load<VEC>(x1 + (VEC > 1 ? k : k * p.x1_feature)),
                             b = gc_load<VEC>(x2 + (VEC > 1 ? k : k * p.x2_feature));
        GC_UNROLL for (int i = 0; i < VEC; ++i) {
          const Acc d = gc_cast<Acc>(a.at[i]) - gc_cast<Acc>(b.at[i]);
          run = add_power(run, d, p.power);
          largest = gc_max_magnitude(largest, gc_abs(d));
        }
      }
      fold(total, run);
    }
    const Acc sum = reduce_lanes<LANES>(total + run, [](Acc a, Acc b) { return a + b; });
    largest = reduce_lanes<LANES>(largest, [](Acc a, Acc b) { return gc_max_magnitude(a, b); });
    if (slot >= count || threadIdx.x % LANES != 0) continue;
    const bool out_of_range = is_out_of_range(p, sum);
    if (out_of_range && !is_zero_or_not_finite(largest)) needs_tile = true;
    else rows.out[row * p.out_row + column * p.out_column] = gc_cast<Out>(out_of_range ? largest : root(sum, p.inverse_power));
  }
  return !gc_block_any(needs_tile);
}

// A tile ends by reading the distances that it keeps.
GC_INLINE void prefetch_distances(const Params& p) {
  constexpr int IN_LINE = 128 / sizeof(Out), LINES = TILE / IN_LINE;
  const Rows rows = locate(p, GC_BLOCK, TILE);
  for (int line = threadIdx.x; line < TILE * LINES; line += THREADS) {
    const Index row = line / LINES, column = line % LINES * IN_LINE;
    if (row < rows.down && column < rows.across) gc_prefetch(rows.out + (row * p.out_row + column * p.out_column));
  }
}

// Whether the tile is done.
GC_INLINE bool try_recompute_pairs(const Params& p) {
  constexpr int STRIPS_DOWN = TILE / 16, STRIPS_ACROSS = TILE / 64;
  // A unit may hold only one block, so each prefetches the counts of one that will run later.
  const i64 ahead = ((i64)GC_BLOCK + p.across.value + 512) * (STRIPS_DOWN * STRIPS_ACROSS) + threadIdx.x;
  if (threadIdx.x < STRIPS_DOWN * STRIPS_ACROSS && ahead < p.flagged_count) gc_prefetch(p.flagged + ahead);
  Index batch = GC_BLOCK;
  const Index across = gc_divide(batch, p.across) * STRIPS_ACROSS, down = gc_divide(batch, p.down) * STRIPS_DOWN;
  u32 flagged = 0;
  GC_UNROLL for (int i = 0; i < STRIPS_DOWN * STRIPS_ACROSS; ++i)
    flagged += p.flagged[(batch * p.flagged_down + down + i / STRIPS_ACROSS) * p.flagged_across + across + i % STRIPS_ACROSS];
  if (flagged > FEW) {
    prefetch_distances(p);
    return false;
  }
  return flagged == 0 || recompute_listed(p);
}
