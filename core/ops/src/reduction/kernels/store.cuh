// How threads merge their states, and where a merged state goes.

static_assert(sizeof(State) <= STATE_BYTES, "");

GC_INLINE void write_result(const Params& p, Index result, State state) {
  const Offsets<Index, 2> offsets = gc_offsets(p.out_walk, result);
  finish(p, state, p.first + offsets.of[0], p.last + offsets.of[1]);
}

GC_INLINE void store_state(const Params& p, Index split, Index result, State state) {
  if (p.splits > 1) ((gc_stored<State>*)p.parts)[split * p.results + result] = state;
  else write_result(p, result, state);
}

// Merges the rows of `width` states that make up the block's `tile` into its first row. Both sizes are powers of two.
GC_INLINE void merge_tile(const Params& p, State* tile, int size, int width) {
  __syncthreads();
  GC_NO_UNROLL for (int half = size / 2; half >= width; half /= 2) {
    GC_NO_UNROLL for (int i = threadIdx.x; i < half; i += THREADS)
      tile[i] = merge(p, tile[i], tile[i + half]);
    __syncthreads();
  }
}
