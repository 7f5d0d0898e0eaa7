// Computes a query's scores in f64, for every point of one split or for those that the filter has left, and lists their
// keys. LANES threads take a point, in an order that depends only on the features, so equal points tie. Bandwidth
// bounds it, or after the filter latency.
//
// A query's row of `keys` has its best so far, and then a list for each split.

constexpr int GROUPS = THREADS / LANES, WORDS = 8;

// The lanes' sums, for a query and a row: of the products or the squared differences, and of the row's squares.
struct Totals {
  f64 pair, square;
};

template <int VEC, class Element>
GC_INLINE Totals add_up(const Params& p, const Query* query, const Element* row, Index stride, Index features) {
  Totals sums = {};
  _Pragma("unroll 4") for (Index first = threadIdx.x % LANES * 4; first < features; first += LANES * 4) {
    const Vector<f32, 4> own = load_features<QUERY_VEC>(p, query, p.queries_feature, first);
    const Vector<f32, 4> other = load_features<VEC>(p, row, stride, first);
    GC_UNROLL for (int i = 0; i < 4; ++i) {
      const f64 a = own.at[i], b = other.at[i];
      sums.pair = METRIC == EUCLIDEAN ? fma(a - b, a - b, sums.pair) : fma(a, b, sums.pair);
      sums.square = fma(b, b, sums.square);
    }
  }
  const auto add = [](f64 a, f64 b) { return a + b; };
  return {reduce_lanes<LANES>(sums.pair, add), METRIC == EUCLIDEAN ? 0 : reduce_lanes<LANES>(sums.square, add)};
}

GC_INLINE f32 score_of(Totals sums, f64 query_square) {
  if (METRIC != COSINE) return METRIC == EUCLIDEAN ? sqrt(sums.pair) : -sums.pair;
  return sums.pair == 0 ? 1 : gc_max(1 - sums.pair / sqrt(query_square * sums.square), 0.0);
}

// No point can score less, so once k have this, those that follow can only lose a tie.
GC_INLINE f32 least_score(f64 query_square) {
  if (METRIC == EUCLIDEAN) return 0;
  if (query_square != query_square || query_square == 0) return score_of({query_square}, 0);
  return METRIC == COSINE ? 0 : -infinity();
}

// A bitonic sort of a full list, whose length is a power of two. It is seldom needed.
GC_COLD void sort(i64* list, Index length) {
  for (Index run = 2; run <= length; run *= 2) {
    for (Index apart = run / 2; apart > 0; apart /= 2) {
      __syncthreads();
      for (Index pair = threadIdx.x; pair < length / 2; pair += THREADS) {
        const Index low = 2 * pair - (pair & (apart - 1));
        const i64 a = list[low], b = list[low + apart];
        if ((a > b) == ((low & run) == 0)) list[low] = b, list[low + apart] = a;
      }
    }
  }
  __syncthreads();
}

GC_KERNEL(knn_scan) {
  // Blocks that read the same points run together.
  Index batch = GC_BLOCK;
  const Index row_in_batch = gc_divide(batch, p.down), split = gc_divide(batch, p.splits);
  const Index row = batch * p.query_count + row_in_batch, begin = split * p.span,
              end = gc_min(begin + p.span, p.point_count);
  const Offsets<Index, 4> offsets = query_offsets(p, batch, row_in_batch);
  const Query* const query = p.queries + offsets.of[0];
  const Point* const points = point_row(p, batch, 0);
  i64* const best = p.keys + row * p.keys_row;
  i64* const list = best + (p.k + split * p.capacity);
  for (Index i = threadIdx.x; i < p.k && split == 0; i += THREADS)
    best[i] = first_point(p) > 0 ? p.indices[offsets.of[3] + i * p.indices_column] : NO_KEY;
  const f64 query_square =
      METRIC == EUCLIDEAN ? 0 : add_up<QUERY_VEC>(p, query, query, p.queries_feature, p.features).square;

  // The keys of `count` points, one for each thread. `point_at` says which they are.
  const int own_entry = threadIdx.x % LANES * GROUPS + threadIdx.x / LANES;
  const auto own_key = [&](int count, auto point_at) {
    Totals own = {};
    GC_NO_UNROLL for (int turn = 0; turn * GROUPS < count; ++turn) {
      const int entry = turn * GROUPS + threadIdx.x / LANES;
      const Point* const point = points + point_at(gc_min(entry, count - 1)) * p.points_row;
      const Totals sums = add_up<POINT_VEC>(p, query, point, p.points_feature, entry < count ? p.features : 0);
      if (entry == own_entry) own = sums;
    }
    return own_entry < count ? key_of(score_of(own, query_square), first_point(p) + point_at(own_entry)) : NO_KEY;
  };

  Index held = 0;
#if FILTERED
  __shared__ u32 listed[THREADS];
  i64 to_beat = NO_KEY;
  bool is_done = false;
  for (Index start = begin; start < end && !is_done; start += THREADS * WORDS * 32) {
    const Index first = start + (Index)threadIdx.x * WORDS * 32;
    Vector<u32, WORDS> words = {};
    if (first < end) words = gc_load<WORDS>((const u32*)p.masks + (row * p.mask_words + first / 32));
    int own_count = 0, count = 0;
    GC_UNROLL for (int i = 0; i < WORDS; ++i) {
      const Index left = end - first - 32 * i;
      if (left < 32) words.at[i] &= left > 0 ? (1u << left) - 1 : 0;
      for (u32 rest = words.at[i]; rest != 0; rest &= rest - 1) ++own_count;
    }
    if (!gc_block_any(own_count > 0)) continue;
    int place = sum_before(own_count, count);
    for (; count > 0 && !is_done; count -= THREADS, place -= THREADS) {
      GC_UNROLL for (int i = 0; i < WORDS; ++i) {
        for (u32& word = words.at[i]; word != 0 && place < THREADS; word &= word - 1)
          listed[place++] = first + 32 * i + ((gc_bit_cast<u32>((f32)(word & -word)) >> 23) - 127);
      }
      __syncthreads();
      const i64 key = own_key(gc_min(count, THREADS), [&](int entry) { return (Index)listed[entry]; });
      int added = 0;
      const int before = sum_before<int>(key < to_beat, added);
      const bool is_added = key < to_beat;
      if (held + added > p.capacity) {
        for (Index i = held + threadIdx.x; i < p.capacity; i += THREADS) list[i] = NO_KEY;
        sort(list, p.capacity);
        held = p.k;
        to_beat = list[p.k - 1];
        is_done = to_beat <= key_of(least_score(query_square), ~0u);
      }
      if (is_added) list[held + before] = key;
      held += added;
    }
  }
#else
  for (; begin + held < end; held += gc_min<Index>(THREADS, end - begin - held)) {
    const i64 key =
        own_key(gc_min<Index>(THREADS, end - begin - held), [&](int entry) { return begin + held + entry; });
    if (key != NO_KEY) list[held + own_entry] = key;
  }
#endif
  for (Index i = held + threadIdx.x; i < p.capacity; i += THREADS) list[i] = NO_KEY;
}
