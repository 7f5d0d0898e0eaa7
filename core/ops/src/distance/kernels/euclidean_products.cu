// Multiplies the split rows, and hands the dot products to an epilogue. A block takes ROWS x COLUMNS
// pairs, half of the columns at a time, and stages of 32 features arrive STAGES deep. The matrix units and the cache
// bound it together.
//
// Matrix units may truncate as they add, so they sum only one stage, small products first, and f32 additions do the
// rest.

// A thread's lines are a multiple of 8 apart, so they share a swizzle, and each side needs only one address.
template <class Lines> GC_INLINE void fetch(Lines& tile, const f16* from) {
  static_assert(THREADS % 64 == 0 && Lines::LINES * 8 % THREADS == 0, "");
  f16* const to = tile.at(threadIdx.x / 8, threadIdx.x % 8 * Lines::VEC);
  GC_UNROLL for (int next = 0; next < Lines::LINES; next += THREADS / 8)
    gc_copy_async(to + next * LINE, from + next * LINE, Lines::VEC);
}

// Loads x1's lines and their high parts into registers, from where they serve all four products.
template <class Half, class Lines, class Parts, class Tile>
GC_INLINE void hold(Rounded<Half, Lines>& both, Rounded<Half, Parts>& high, Tile& tile) {
  if constexpr (gc_unit_takes<Half>) {
    GC_UNROLL for (int slab = 0; slab < Lines::SLABS; ++slab) GC_UNROLL
      for (int block = 0; block < both.BLOCKS; ++block) {
        both.at[slab][block] = UnitFor<Half>::load(gc_factor(tile), gc_slab_start(slab), 16 * block);
        high.at[slab][block % high.BLOCKS] = both.at[slab][block];
      }
  } else {
    GC_FOR_EACH(both, value, slot, term) value = gc_cast<f32>(*tile.at(gc_row(slot), term));
    GC_FOR_EACH(high, value, slot, term) value = both.at[gc_slab][high.BLOCKS + gc_block][gc_value];
  }
}

GC_RESIDENT_KERNEL(euclidean_products, RESIDENT) {
  GC_SHARED(Staging, shared);
  PairTile tile;
  if (!locate(p, tile)) return;
  const Index first = tile.batch * (p.padded_m + p.padded_n);
  const Index first_x1 = first + tile.down, first_x2 = first + p.padded_m + tile.across;
  const f16* const x1 = line_of(p, first_x1, 0) + threadIdx.x * 8;
  const f16* const x2[2] = {line_of(p, first_x2, 0) + threadIdx.x * 8,
                            line_of(p, first_x2 + HALF, 0) + threadIdx.x * 8};
  const auto prefetch = [&](Index step) {
    if (step < p.steps) {
      Stage& stage = shared.stages[(u32)step % STAGES];
      fetch(stage.x1, x1 + step * (GROUP * LINE));
      GC_UNROLL for (int half = 0; half < 2; ++half)
        fetch(stage.x2[half], x2[half] + step * (GROUP * LINE));
    }
    gc_commit_copies();
  };
  GC_UNROLL for (int step = 0; step < STAGES - 1; ++step)
    prefetch(step);
  for (int i = threadIdx.x; i < ROWS + COLUMNS; i += THREADS)
    shared.row_stats[i] = ((const RowStats*)p.row_stats)[i < ROWS ? first_x1 + i : first_x2 + (i - ROWS)];

  Dots dots = {};
  Sums<f32, ROWS, HALF> sums = {};
  // The sums of whole chunks, which keep a long row's error small. No registers are left for them.
  volatile Dots chunks;
  if (CHUNKED) GC_FOR_EACH(dots, dot, slot, column) GC_SAME_PLACE(chunks) = 0;
  Index chunk_end = p.chunk;
  GC_NO_UNROLL for (Index step = 0; step < p.steps; ++step) {
    if (CHUNKED && step == chunk_end) {
      GC_FOR_EACH(dots, dot, slot, column) {
        GC_SAME_PLACE(chunks) = GC_SAME_PLACE(chunks) + dot;
        dot = 0;
      }
      chunk_end += p.chunk;
    }
    gc_await_copies<STAGES - 2>();
    __syncthreads();
    Stage& stage = shared.stages[(u32)step % STAGES];
    Rounded<f16, Sums<f32, ROWS, LINE>> both;
    Rounded<f16, Sums<f32, ROWS, DEPTH>> high;
    hold(both, high, stage.x1);
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      gc_multiply<false>(sums, both, gc_factor(stage.x2[half]));
      gc_multiply(sums, high, gc_factor((SharedTile<f16, HALF, DEPTH>&)stage.x2[half]));
      if (half == 0) prefetch(step + STAGES - 1);
      gc_await_products<f16, 0>(sums);
      GC_FOR_EACH(sums, sum, slot, column) dots.at[gc_slab][half * sums.BLOCKS + gc_block][gc_value] += sum;
    }
  }
  if (CHUNKED) GC_FOR_EACH(dots, dot, slot, column) dot += GC_SAME_PLACE(chunks);
  GC_FOR_EACH(dots, dot, slot, column)
  dot = dot * shared.row_stats[ROWS + column].unscale * shared.row_stats[gc_row(slot)].unscale;
  __syncthreads();
  finish(p, tile, shared, dots);
}
