// Multiplies the split rows, and hands the dot products to the op's `epilogue`. A block takes ROWS x COLUMNS pairs,
// half of the columns at a time, and stages of 32 features arrive STAGES deep. The tensor cores and L2 bound it
// together.
//
// Tensor cores truncate as they add, so they sum only one stage, small products first, and f32 additions do the rest.

constexpr int HALF = COLUMNS / 2;

struct Stage {
  SharedTile<f16, ROWS, LINE> x1;
  SharedTile<f16, HALF, LINE> x2[2];
};
struct Staging {
  Stage stages[STAGES];
  RowStats row_stats[ROWS + COLUMNS];
};

// A thread's lines are a multiple of 8 apart, so they share a swizzle, and each side needs only one address.
template <class Lines> GC_INLINE void fetch(Lines& tile, const f16* from) {
  f16* const to = tile.at(threadIdx.x / 8, threadIdx.x % 8 * Lines::VEC);
  GC_UNROLL for (int next = 0; next < Lines::LINES; next += THREADS / 8)
    gc_copy_async(to + next * LINE, from + next * LINE, Lines::VEC);
}

GC_RESIDENT_KERNEL(euclidean_products, 256 / THREADS) {
  GC_SHARED(Staging, shared);
  Index batch = GC_BLOCK;
  const Index across = gc_divide(batch, p.across) * COLUMNS, down = gc_divide(batch, p.down) * ROWS;
  const Index first_x1 = batch * (p.padded_m + p.padded_n) + down, first_x2 = first_x1 - down + p.padded_m + across;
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
  const RowStats* const stats = (const RowStats*)p.row_stats + threadIdx.x;
  if (threadIdx.x < ROWS) shared.row_stats[threadIdx.x] = stats[first_x1];
  shared.row_stats[ROWS + threadIdx.x] = stats[first_x2];

  Sums<f32, ROWS, COLUMNS> dots = {};
  Sums<f32, ROWS, HALF> sums = {};
  GC_NO_UNROLL for (Index step = 0; step < p.steps; ++step) {
    gc_await_copies<STAGES - 2>();
    __syncthreads();
    Stage& stage = shared.stages[(u32)step % STAGES];
    // In registers, from where they serve all four products.
    Rounded<f16, Sums<f32, ROWS, LINE>> both;
    Rounded<f16, Sums<f32, ROWS, DEPTH>> high;
    GC_UNROLL for (int slab = 0; slab < sums.SLABS; ++slab) GC_UNROLL
      for (int block = 0; block < both.BLOCKS; ++block) {
        both.at[slab][block] = Fragments::load(gc_factor(stage.x1), gc_slab_start(slab), 16 * block);
        high.at[slab][block % high.BLOCKS] = both.at[slab][block];
      }
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      gc_multiply<false>(sums, both, gc_factor(stage.x2[half]));
      gc_multiply(sums, high, gc_factor((SharedTile<f16, HALF, DEPTH>&)stage.x2[half]));
      if (half == 0) prefetch(step + STAGES - 1);
      gc_await_products<f16, 0>(sums);
      GC_FOR_EACH(sums, sum, slot, column) dots.at[gc_slab][half * sums.BLOCKS + gc_block][gc_value] += sum;
    }
  }
  epilogue(p, {batch, down, across, shared.row_stats}, dots.at);
}
