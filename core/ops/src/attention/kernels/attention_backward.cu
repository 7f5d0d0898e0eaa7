// attention_backward, in two launches that each recompute the weights, so that every sum has one owner and a fixed
// order. In the first a block owns ROWS queries and streams the keys, STEP at a time. In the second, which is FOR_KEYS,
// it owns ROWS keys and streams the queries, and its scores are transposed. The matrix units bound both.

// What the first launch works out for each query, and leaves for the second.
struct alignas(16) Terms {
  // A weight is 2 to the power of the scaled score less `shift`. Without FOLDS, `largest` is taken off the score first.
  Acc shift;
  // The sum of the output times its gradient.
  Acc dot;
  Acc largest;
  u32 word;
};

struct Tiles {
  // Queries and the output's gradient, or keys and values.
  SharedTile<T, ROWS, SIZE> own[2];
  SharedTile<T, STEP, SIZE> streamed[2][2];
  Terms terms[2][STEP];
};
typedef Sums<Acc, ROWS, STEP> Scores;
typedef Sums<Acc, ROWS, SIZE> Gradient;

template <class Tile> GC_INLINE void fetch_queries(const Params& p, Tile (&tiles)[2], Head head, Index first) {
  fetch_tile(tiles[0], p.rows - first, p.key_size, QUERY_LINES(query, head, first));
  fetch_tile(tiles[1], p.rows - first, p.value_size, QUERY_LINES(grad, head, first));
}
template <class Tile> GC_INLINE void fetch_keys(const Params& p, Tile (&tiles)[2], Head head, Index first) {
  fetch_tile(tiles[0], p.keys - first, p.key_size, KEY_LINES(key, head, first));
  fetch_tile(tiles[1], p.keys - first, p.value_size, KEY_LINES(value, head, first));
}

// The lanes that share a row each take some vectors of it.
GC_INLINE Terms terms_of(const Params& p, Head head, Index row) {
  constexpr int VEC = 16 / sizeof(T), LANES = Fragments::ROW_LANES, NEXT = LANES ? LANES & -LANES : 1;
  const Query query = query_of(p, head, gc_min(row, p.rows - 1));
  const T *const out = QUERY_ROW(result, query), *const grad = QUERY_ROW(grad, query);
  Acc dot = 0;
  GC_UNROLL for (int first = 0; first < SIZE; first += (LANES / NEXT + 1) * VEC) {
    const int place = first + (gc_lane() & LANES) / NEXT * VEC;
    if (place + VEC <= p.value_size) {
      const Vector<Acc, VEC> a = gc_load_as<Acc, VEC>(out + place), b = gc_load_as<Acc, VEC>(grad + place);
      GC_UNROLL for (int i = 0; i < VEC; ++i)
        dot += a.at[i] * b.at[i];
    } else {
      GC_NO_UNROLL for (int at = place; at < p.value_size; ++at)
        dot += gc_cast<Acc>(out[at]) * gc_cast<Acc>(grad[at]);
    }
  }
  dot = gc_reduce_row(dot, [](Acc a, Acc b) { return a + b; });
  const Acc largest = QUERY_ROW(stats, query)[0], total = QUERY_ROW(stats, query)[p.stats_column];
  const Acc shift = total == 0 ? 0 : gc_log2(total) + (FOLDS ? largest * LOG2_E : 0);
  return {shift, dot, largest, dropout_word(p, query)};
}

GC_RESIDENT_KERNEL(attention_backward, RESIDENT) {
  GC_SHARED(Tiles, shared);
  Index number = GC_BLOCK;
  // Under a causal mask the first keys and the last queries take longest, so they start first.
  const Index tile = gc_divide(number, p.tiles), first_own = (FOR_KEYS ? tile : p.tiles.value - 1 - tile) * ROWS;
  const Head head = head_of(p, number);
  Terms* const all_terms = (Terms*)p.terms + number * p.rows;
  const Index begin = FOR_KEYS && IS_CAUSAL ? gc_min(first_own, p.queries) * p.group.value : 0;
  const Index end = FOR_KEYS ? p.rows : keys_seen(p, head, first_own + ROWS);
  const auto fetch = [&](int stage, Index first) {
    if (first >= end) return;
    if constexpr (FOR_KEYS) {
      fetch_queries(p, shared.streamed[stage], head, first);
      constexpr int WORDS = sizeof(Terms) / 4;
      for (int at = threadIdx.x * 4; at < STEP * WORDS; at += THREADS * 4)
        gc_copy_async((u32*)shared.terms[stage] + at, (const u32*)(all_terms + first) + at,
                      first + at / WORDS < end ? 4 : 0);
    } else {
      fetch_keys(p, shared.streamed[stage], head, first);
    }
  };
  FOR_KEYS ? fetch_keys(p, shared.own, head, first_own) : fetch_queries(p, shared.own, head, first_own);
  fetch(0, begin);
  gc_commit_copies();

  Terms own_terms[Scores::SLOTS];
  if constexpr (!FOR_KEYS) {
    GC_UNROLL for (int slot = 0; slot < Scores::SLOTS; ++slot) {
      const Index row = first_own + gc_row(slot);
      own_terms[slot] = terms_of(p, head, row);
      if (row < p.rows && !(gc_lane() & Fragments::ROW_LANES)) all_terms[row] = own_terms[slot];
    }
  }

  // Of the queries or the keys, and of the values.
  Gradient gradient = {}, value_gradient = {};
  const Acc factor = FOLDS ? p.scale * LOG2_E : LOG2_E;
  int stage = 0;
  GC_NO_UNROLL for (Index first = begin; first < end; first += STEP, stage ^= 1) {
    gc_await_copies<0>();
    __syncthreads();
    auto& streamed = shared.streamed[stage];
    const auto fetch_next = [&] {
      fetch(stage ^ 1, first + STEP);
      gc_commit_copies();
    };
    Scores weights, slopes;
    if (!gc_multiplies_async<T>) fetch_next();
    gc_multiply<false>(weights, gc_factor(shared.own[0]), gc_factor(streamed[0]));
    gc_multiply<false>(slopes, gc_factor(shared.own[1]), gc_factor(streamed[1]));
    if (gc_multiplies_async<T>) fetch_next();

#define ROW (FOR_KEYS ? first + column : first_own + gc_row(slot))
#define KEY (FOR_KEYS ? first_own + gc_row(slot) : first + column)
#define TERMS (FOR_KEYS ? shared.terms[stage][column] : own_terms[slot])
    gc_await_products<T, 1>(weights);
    if (FOR_KEYS ? needs_scores(p, head, first, first_own + ROWS) : needs_scores(p, head, first_own, first + STEP)) {
      GC_FOR_EACH(weights, score, slot, column)
      score = FOR_KEYS && ROW >= p.rows ? minus_infinity() : score_of(p, score, head, ROW, KEY);
    }
    GC_FOR_EACH(weights, score, slot, column)
    score = gc_fast_exp2((FOLDS ? score : score - TERMS.largest) * factor - TERMS.shift);
    gc_await_products<T, 0>(slopes);
    GC_FOR_EACH(weights, weight, slot, column) {
      const Acc kept = dropout_factor(p, TERMS.word, KEY);
      GC_SAME_PLACE(slopes) = weight * (GC_SAME_PLACE(slopes) * kept - TERMS.dot);
      weight *= kept;
    }
    Rounded<T, Scores> rounded_weights, rounded_slopes;
    rounded_slopes = slopes;
    if (FOR_KEYS) rounded_weights = weights;
    gc_multiply(gradient, rounded_slopes, gc_factor<true>(streamed[0]));
    if (FOR_KEYS) gc_multiply(value_gradient, rounded_weights, gc_factor<true>(streamed[1]));
    gc_await_products<T, 0>(gradient);
    if (FOR_KEYS) gc_await_products<T, 0>(value_gradient);
  }
  gc_await_copies<0>();
  __syncthreads();

  GC_FOR_EACH(gradient, sum, slot, column) sum *= p.scale;
  if constexpr (FOR_KEYS) {
    const Index keys = p.keys - first_own;
    write_sums<WRITING>(shared.own[0], gradient, keys, p.key_size, p.out_column, KEY_LINES(out, head, first_own));
    write_sums<WRITING>(shared.own[1], value_gradient, keys, p.value_size, p.value_out_column,
                        KEY_LINES(value_out, head, first_own));
  } else {
    write_sums<WRITING>(shared.own[0], gradient, p.rows - first_own, p.key_size, p.out_column,
                        QUERY_LINES(out, head, first_own));
  }
}
