// What both kernels that multiply the split rows share. A block takes ROWS x COLUMNS pairs, and stages of 32 features
// arrive in shared memory STAGES deep. The op supplies `epilogue`, which writes a warp's results.
//
// Tensor cores truncate as they add, so they sum only one stage, small products first, and f32 additions do the rest.

// A stage has x1's fragments and then x2's, each by part and then by group. The parts are the high and low halves of
// the first 16 features, then of the second.
constexpr int PARTS = 4, X1_PART = ROWS / 16 * LANES, X2_PART = COLUMNS / 16 * LANES,
              STAGE_VECTORS = PARTS * (X1_PART + X2_PART);
static_assert(STAGES * STAGE_VECTORS * sizeof(Words) == DYNAMIC_SHARED_BYTES, "");
extern __shared__ __attribute__((aligned(128))) Words stages[];
__shared__ __attribute__((aligned(16))) RowStats row_stats[ROWS + COLUMNS];

struct Tile {
  Index batch, down, across, first_x1, first_x2;
};

template <int SIDE> GC_INLINE void fetch(const Params& p, Words* to, Index first_row, Index step) {
  const Index stride = p.steps * GROUP_VECTORS, group = threadIdx.x / GROUP_VECTORS,
              within = threadIdx.x % GROUP_VECTORS;
  const Words* from = (const Words*)p.split + ((first_row / 16 + group) * stride + step * GROUP_VECTORS + within);
  const u32 address =
      __cvta_generic_to_shared(to + within / LANES * (SIDE / 16 * LANES) + group * LANES + within % LANES);
  GC_UNROLL for (int next = 0; next < SIDE / 16; next += THREADS / GROUP_VECTORS)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address + next * LANES * 16),
                 "l"(from + next * stride)
                 : "memory");
}

// Starts to copy a stage, if there is one.
GC_INLINE void prefetch_stage(const Params& p, const Tile& tile, Index step) {
  if (step < p.steps) {
    Words* stage = stages + (u32)step % STAGES * STAGE_VECTORS;
    fetch<ROWS>(p, stage, tile.first_x1, step);
    fetch<COLUMNS>(p, stage + PARTS * X1_PART, tile.first_x2, step);
  }
  asm volatile("cp.async.commit_group;" ::: "memory");
}

GC_INLINE void await_own_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory"); }

GC_INLINE Tile begin(const Params& p) {
  Index batch = GC_BLOCK;
  const Index across = gc_divide(batch, p.across) * COLUMNS, down = gc_divide(batch, p.down) * ROWS;
  const Index first = batch * (p.padded_m + p.padded_n);
  const Tile tile = {batch, down, across, first + down, first + p.padded_m + across};
  GC_UNROLL for (int step = 0; step < STAGES - 1; ++step)
    prefetch_stage(p, tile, step);
  if (threadIdx.x < ROWS) row_stats[threadIdx.x] = ((const RowStats*)p.row_stats)[tile.first_x1 + (Index)threadIdx.x];
  row_stats[ROWS + threadIdx.x] = ((const RowStats*)p.row_stats)[tile.first_x2 + (Index)threadIdx.x];
  return tile;
}
