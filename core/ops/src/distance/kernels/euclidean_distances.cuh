// The epilogue of `cdist`, from dot products to distances. A pair that may be inaccurate is flagged with NaN. The block
// recomputes those if they are few, and else marks its squares of 64 x 64 for `cdist_tiles`.

constexpr int LANES = 8, RUN = 128;
// A pair alone costs about 16 times what it costs in a tile.
constexpr int FEW = ROWS * COLUMNS / 16;

// Recomputes a pair directly, in LANES threads. Gives NaN if it needs scaling.
GC_INLINE f32 recomputed(const Params& p, const T* x1, const T* x2, Index features, bool& needs_scaling) {
  f32 run = 0, total = 0, largest = 0;
  for (Index start = threadIdx.x % LANES * VEC; start < features; start += LANES * RUN) {
    _Pragma("unroll 8") for (Index k = start; k < gc_min<Index>(start + LANES * RUN, features); k += LANES * VEC) {
      const Vector<T, VEC> a = gc_load<VEC>(x1 + (VEC > 1 ? k : k * p.x1_feature)),
                           b = gc_load<VEC>(x2 + (VEC > 1 ? k : k * p.x2_feature));
      GC_UNROLL for (int i = 0; i < VEC; ++i) {
        const f32 d = gc_cast<f32>(a.at[i]) - gc_cast<f32>(b.at[i]);
        run += d * d;
        largest = gc_max_magnitude(largest, fabsf(d));
      }
    }
    // As `fold` in norm.cuh.
    const f32 before = total;
    total += run;
    run -= total - before;
  }
  const f32 sum = reduce_lanes<LANES>(total + run, [](f32 a, f32 b) { return a + b; });
  largest = reduce_lanes<LANES>(largest, [](f32 a, f32 b) { return gc_max_magnitude(a, b); });
  if (sum >= p.lowest && sum <= Limits<f32>::largest) return gc_sqrt_normal(sum);
  if (!(largest > 0 && largest <= Limits<f32>::largest)) return largest;
  needs_scaling = true;
  return not_a_number();
}

// Recomputes the pairs that are NaN among the results in shared memory. Says whether any are left.
GC_INLINE bool recompute(const Params& p, PairTile tile, Staging& shared) {
  // The stats are done with, and hold a bit for each pair, and then a count for each warp.
  constexpr int WORDS = ROWS * COLUMNS / 32, OWN = WORDS / THREADS > 0 ? WORDS / THREADS : 1;
  u32* const words = (u32*)shared.row_stats;
  u32* const before = words + WORDS;
  static_assert(sizeof shared.row_stats >= 4 * (WORDS + GC_WARPS), "");
  u32 own = 0;
  for (int word = threadIdx.x * OWN; word < gc_min<int>((threadIdx.x + 1) * OWN, WORDS); ++word) {
    const int row = word / (COLUMNS / 32), first = word % (COLUMNS / 32) * 32;
    u32 bits = 0;
    GC_UNROLL for (int i = 0; i < 32; i += 4) {
      const Vector<f32, 4> seen = gc_load_as<f32, 4>(shared.results.at(row, first + i));
      GC_UNROLL for (int j = 0; j < 4; ++j)
        if (seen.at[j] != seen.at[j] && tile.down + row < p.m && tile.across + first + i + j < p.n)
          bits |= 1u << (i + j), ++own;
    }
    words[word] = bits;
  }
  u32 place = 0, count = own;
  GC_UNROLL for (int apart = 1; apart < GC_WARP; apart *= 2) {
    const u32 other = gc_shuffle_xor(count, apart);
    place += threadIdx.x & apart ? other : 0;
    count += other;
  }
  if (gc_lane() == 0) before[threadIdx.x / GC_WARP] = count;
  __syncthreads();
  count = 0;
  GC_UNROLL for (int warp = 0; warp < GC_WARPS; ++warp) {
    place += warp < threadIdx.x / GC_WARP ? before[warp] : 0;
    count += before[warp];
  }
  if (count > FEW) return true;
  u32* const listed = shared.spare;
  for (int word = threadIdx.x * OWN; word < gc_min<int>((threadIdx.x + 1) * OWN, WORDS); ++word)
    for (u32 bits = words[word]; bits != 0; bits &= bits - 1)
      listed[place++] = word * 32 + ((gc_bit_cast<u32>((f32)(bits & -bits)) >> 23) - 127);
  __syncthreads();

  const Offsets<Index, 3> offsets = gc_offsets(p.batch, tile.batch);
  bool needs_scaling = false;
  for (u32 first = 0; first < count; first += THREADS / LANES) {
    // Threads past the last pair take part in the shuffles, and read nothing.
    const u32 slot = first + threadIdx.x / LANES, pair = listed[gc_min(slot, count - 1)];
    const Index row = tile.down + pair / COLUMNS, column = tile.across + pair % COLUMNS;
    const f32 distance = recomputed(p, p.x1 + (offsets.of[0] + row * p.x1_row),
                                    p.x2 + (offsets.of[1] + column * p.x2_row), slot < count ? p.k : 0, needs_scaling);
    if (slot < count && threadIdx.x % LANES == 0)
      p.out[offsets.of[2] + row * p.out_row + column * p.out_column] = gc_cast<T>(distance);
  }
  return gc_block_any(needs_scaling);
}

GC_INLINE void finish(const Params& p, const PairTile& tile, Staging& shared, Dots& dots) {
  const RowStats *const rows = shared.row_stats, *const columns = rows + ROWS;
  bool is_accurate = true;
  const auto root = [&](f32 square, f32 least) {
    is_accurate &= square >= least;
    return gc_sqrt_normal(square >= least ? square : not_a_number());
  };
  int count = 1;
#if CLUSTERS
  count = p.centre_counts[tile.batch];
  if (count > 1) {
    // For each centre, the terms of the rows and then of the columns, with a pitch that spreads them over the banks.
    constexpr int PITCH = ROWS + COLUMNS + 8, VECTORS = (ROWS + COLUMNS) / 4;
    f32* const terms = (f32*)shared.spare;
    static_assert(sizeof shared.spare >= 4 * CENTRES * PITCH, "");
    for (int i = threadIdx.x; i < count * VECTORS; i += THREADS) {
      const int centre = i / VECTORS, place = i % VECTORS * 4;
      const Index row = place < ROWS ? tile.down + place : p.padded_m + tile.across + (place - ROWS);
      gc_copy_async(terms + centre * PITCH + place,
                    p.table + (((i64)tile.batch * CENTRES + centre) * p.table_row + row), 4);
    }
    gc_commit_copies();
    gc_await_copies<0>();
    __syncthreads();
    GC_FOR_EACH(dots, dot, slot, column) {
      const RowStats &own = rows[gc_row(slot)], &other = columns[column];
      const f32 both = terms[other.centre * PITCH + gc_row(slot)] + terms[own.centre * PITCH + ROWS + column];
      const f32 more =
          own.centre == other.centre ? 0 : (own.reach + other.reach) * (own.centre_length + other.centre_length);
      dot = root(fmaf(dot, -2, both), own.least + other.least + more);
    }
    __syncthreads();
  }
#endif
  if (count == 1) GC_FOR_EACH(dots, dot, slot, column) {
      const RowStats &own = rows[gc_row(slot)], &other = columns[column];
      dot = root(fmaf(dot, -2, own.square + other.square), own.least + other.least);
    }
  write_results(p, tile, shared, dots, p.out + gc_offsets(p.batch, tile.batch).of[2]);

  const bool is_marked = gc_block_any(!is_accurate) && recompute(p, tile, shared);
  const Index down = tile.down / 64 + threadIdx.x / (COLUMNS / 64),
              across = tile.across / 64 + threadIdx.x % (COLUMNS / 64);
  if (threadIdx.x < ROWS / 64 * (COLUMNS / 64))
    p.marks[(tile.batch * p.marks_down + down) * p.marks_across + across] = is_marked;
}
