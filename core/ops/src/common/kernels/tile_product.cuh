// The loop of a product by tiles. A block takes ROWS x COLUMNS results, and its factors arrive in shared memory DEPTH
// terms at a time, STAGES deep. LEFT_TRANSPOSED and RIGHT_TRANSPOSED say whose lines are terms.

constexpr int DEPTH = 128 / sizeof(T);
typedef SharedTile<T, LEFT_TRANSPOSED ? DEPTH : ROWS, LEFT_TRANSPOSED ? ROWS : DEPTH> LeftTile;
typedef SharedTile<T, RIGHT_TRANSPOSED ? DEPTH : COLUMNS, RIGHT_TRANSPOSED ? COLUMNS : DEPTH> RightTile;
typedef Sums<Acc, ROWS, COLUMNS> Results;

struct Stage {
  LeftTile left;
  RightTile right;
};
union Staging {
  Stage stages[STAGES];
  SharedTile<Out, ROWS, COLUMNS> results;
};

// `fetch(stage, step)` starts to copy a step's factors. On return the block has finished with the stages.
template <class Fetch> GC_INLINE void multiply_tiles(Results& sums, Staging& shared, Index steps, Fetch fetch) {
  // A product that is still running keeps its stage from being filled again, so it needs several.
  constexpr int RUNNING = gc_multiplies_async<T> && STAGES > 3, AHEAD = STAGES - 1 - RUNNING;
  GC_NO_UNROLL for (int step = 0; step < AHEAD; ++step) {
    if (step < steps) fetch(shared.stages[step], step);
    gc_commit_copies();
  }
  sums = {};
  int full = 0, empty = AHEAD;
  GC_NO_UNROLL for (Index step = 0; step < steps; ++step) {
    gc_await_copies<AHEAD - 1>();
    __syncthreads();
    Stage& stage = shared.stages[full];
    const auto multiply = [&] {
      gc_multiply(sums, gc_factor<LEFT_TRANSPOSED>(stage.left), gc_factor<RIGHT_TRANSPOSED>(stage.right));
    };
    // Whichever returns at once goes first.
    if (gc_multiplies_async<T>) multiply();
    if (step + AHEAD < steps) fetch(shared.stages[empty], step + AHEAD);
    gc_commit_copies();
    if (!gc_multiplies_async<T>) multiply();
    gc_await_products<T, RUNNING>(sums);
    full = full + 1 < STAGES ? full + 1 : 0;
    empty = empty + 1 < STAGES ? empty + 1 : 0;
  }
  gc_await_products<T, 0>(sums);
  __syncthreads();
}
