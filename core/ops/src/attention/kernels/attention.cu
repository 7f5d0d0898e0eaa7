// attention. A block takes ROWS queries and a span of the keys, STEP at a time, with an online softmax. While it takes
// the exponentials of one step's scores, the matrix units weigh the values of the step before. They bound it, or with
// few queries memory does: then the keys are SPLIT among blocks, and attention_merge finishes.

struct Tiles {
  SharedTile<T, ROWS, SIZE> queries;
  SharedTile<T, STEP, SIZE> keys[2], values[2];
};
typedef Sums<Acc, ROWS, STEP> Scores;
constexpr int SLOTS = Scores::SLOTS;

struct Softmax {
  // The largest score so far, this lane's part of the total, and what the last step scales the earlier sums by.
  Acc largest[SLOTS], total[SLOTS], shrink[SLOTS];
  u32 words[SLOTS];

  // Makes products into weights.
  __device__ __forceinline__ void weigh(const Params& p, Scores& scores, Head head, Index first_row, Index first_key) {
    if (needs_scores(p, head, first_row, first_key + STEP)) {
      GC_FOR_EACH(scores, score, slot, column)
      score = score_of(p, score, head, first_row + gc_row(slot), first_key + column);
    }
    const auto larger = [](Acc a, Acc b) { return sizeof(Acc) == 4 ? fmaxf(a, b) : gc_max(a, b); };
    const Acc factor = FOLDS ? p.scale * LOG2_E : LOG2_E;
    Acc shift[SLOTS];
    GC_UNROLL for (int slot = 0; slot < SLOTS; ++slot)
      shrink[slot] = largest[slot];
    GC_FOR_EACH(scores, score, slot, column) largest[slot] = larger(largest[slot], score);
    GC_UNROLL for (int slot = 0; slot < SLOTS; ++slot) {
      largest[slot] = gc_reduce_row(largest[slot], larger);
      shift[slot] = largest[slot] == minus_infinity() ? 0 : largest[slot];
      shrink[slot] = gc_fast_exp2((shrink[slot] - shift[slot]) * factor);
      total[slot] *= shrink[slot];
    }
    GC_FOR_EACH(scores, score, slot, column) {
      score = gc_fast_exp2((score - shift[slot]) * factor);
      total[slot] += score;
      if (DROPS) score *= dropout_factor(p, words[slot], first_key + column);
    }
  }
};

GC_RESIDENT_KERNEL(attention, RESIDENT) {
  GC_SHARED(Tiles, shared);
  Index number = GC_BLOCK;
  // Under a causal mask the last rows take longest, so they start first.
  const Index first_row = (p.tiles.value - 1 - gc_divide(number, p.tiles)) * ROWS, split = gc_divide(number, p.splits);
  const Head head = head_of(p, number);
  const Index begin = split * p.span, end = gc_min(begin + p.span, keys_seen(p, head, first_row + ROWS));
  const auto fetch_keys = [&](int stage, Index first) {
    if (first < end || first == begin)
      fetch_tile(shared.keys[stage], end - first, p.key_size, KEY_LINES(key, head, first));
  };
  const auto fetch_values = [&](int stage, Index first) {
    fetch_tile(shared.values[stage], end - first, p.value_size, KEY_LINES(value, head, first));
    gc_commit_copies();
  };
  const auto await_tiles = [] {
    gc_await_copies<0>();
    __syncthreads();
  };
  fetch_tile(shared.queries, p.rows - first_row, p.key_size, QUERY_LINES(query, head, first_row));
  fetch_keys(0, begin);
  gc_commit_copies();

  Softmax softmax;
  GC_UNROLL for (int slot = 0; slot < SLOTS; ++slot) {
    softmax.largest[slot] = minus_infinity();
    softmax.total[slot] = 0;
    softmax.words[slot] = dropout_word(p, query_of(p, head, first_row + gc_row(slot)));
  }
  Sums<Acc, ROWS, SIZE> sums = {};
  Scores scores;
  Rounded<T, Scores> weights;
  fetch_keys(1, begin + STEP);
  fetch_values(0, begin);
  gc_await_copies<1>();
  __syncthreads();
  gc_multiply<false>(scores, gc_factor(shared.queries), gc_factor(shared.keys[0]));
  gc_await_products<T, 0>(scores);
  softmax.weigh(p, scores, head, first_row, begin);
  weights = scores;

  int stage = 1;
  GC_NO_UNROLL for (Index first = begin + STEP; first < end; first += STEP, stage ^= 1) {
    const auto fetch_next = [&] {
      fetch_keys(stage ^ 1, first + STEP);
      fetch_values(stage, first);
    };
    await_tiles();
    if (!gc_multiplies_async<T>) fetch_next();
    gc_multiply<false>(scores, gc_factor(shared.queries), gc_factor(shared.keys[stage]));
    gc_multiply(sums, weights, gc_factor<true>(shared.values[stage ^ 1]));
    if (gc_multiplies_async<T>) fetch_next();
    gc_await_products<T, 1>(scores);
    softmax.weigh(p, scores, head, first_row, first);
    gc_await_products<T, 0>(sums);
    GC_FOR_EACH(sums, sum, slot, column) sum *= softmax.shrink[slot];
    weights = scores;
  }
  await_tiles();
  gc_multiply(sums, weights, gc_factor<true>(shared.values[stage ^ 1]));
  gc_await_products<T, 0>(sums);

  Acc inverse[SLOTS];
  GC_UNROLL for (int slot = 0; slot < SLOTS; ++slot) {
    const Acc total = gc_reduce_row(softmax.total[slot], [](Acc a, Acc b) { return a + b; });
    const Acc largest = FOLDS ? softmax.largest[slot] * p.scale : softmax.largest[slot];
    const Index row = first_row + gc_row(slot);
    inverse[slot] = total == 0 ? 0 : 1 / total;
    if (row >= p.rows || (gc_lane() & Fragments::ROW_LANES)) continue;
    Acc* const stats = QUERY_ROW(stats, query_of(p, head, row)) + split * p.stats_split;
    stats[0] = total > 0 ? largest : total;
    stats[p.stats_column] = total;
  }
  GC_FOR_EACH(sums, sum, slot, column) sum *= inverse[slot];
  if constexpr (SPLIT) {
    GC_FOR_EACH(sums, sum, slot, column)
    if (first_row + gc_row(slot) < p.rows && column < p.value_size)
      QUERY_ROW(out, query_of(p, head, first_row + gc_row(slot)))[split * p.out_split + column] = gc_cast<Out>(sum);
  } else {
    write_sums<WRITING>((SharedTile<Out, ROWS, SIZE>&)shared.queries, sums, p.rows - first_row, p.value_size,
                        p.out_column, QUERY_LINES(out, head, first_row));
  }
}
