// A thread's share of a row: ITEMS vectors, held as they are stored. A vector lies along one row, or ACROSS
// neighbouring rows. A RAGGED row has a few elements before its first vector and after its last, and a thread takes one
// as its edge.

constexpr int ALONG = ACROSS ? 1 : VEC, BESIDE = ACROSS ? VEC : 1;

// The vectors are the columns from `head` to `end`. Past the last row, the offsets are the first row's.
struct RowExtent {
  Offsets<Index, SLOTS> row;
  Index number, head, end;
  bool exists;
};

template <int N> struct Vectors {
  Vector<input_stored, N> input;
  Vector<other_stored, N> other;
  Vector<weight_stored, N> weight;
  Vector<addend_stored, N> addend;
  Index column;
  bool exists;
};
struct Tile {
  Vectors<VEC> items[ITEMS];
  Vectors<1> edge;
};

GC_INLINE RowExtent extent_of(const Params& p, Index number) {
  const bool exists = number < p.count;
  const Offsets<Index, SLOTS> row = gc_offsets(p.rows, exists ? number : 0);
  const Index head = RAGGED ? -row.of[ANCHOR] & (VEC - 1) : 0;
  return {row, number, head, RAGGED ? head + ((p.width - head) & -VEC) : p.width, exists};
}

template <int SLOT> GC_INLINE Index offset_of(const Params& p, const RowExtent& extent, Index column) {
  constexpr bool runs = ACCESS[SLOT] == VECTORIZED && !ACROSS;
  return extent.row.of[SLOT] + (runs ? column : gc_offsets(p.columns, column).of[SLOT]);
}

template <int SLOT> GC_INLINE Index step_of(const Params& p) {
  constexpr bool repeats = ACCESS[SLOT] == REPEATED;
  return repeats ? 0 : ACROSS ? p.rows.stride[0][SLOT] : p.columns.stride[0][SLOT];
}

template <int SLOT, class S, int N, class Pointer>
GC_INLINE void fetch(const Params& p, Pointer data, const RowExtent& extent, Index column, Vector<S, N>& vector) {
  if constexpr (HAS<SLOT>) {
    data += offset_of<SLOT>(p, extent, column);
    if constexpr (ACCESS[SLOT] == VECTORIZED) vector = gc_load<N>(data);
    else {
      GC_UNROLL for (int i = 0; i < N; ++i)
        vector.at[i] = data[i * step_of<SLOT>(p)];
    }
  }
}

template <int SLOT, class S, int N, class Pointer>
GC_INLINE void put(const Params& p, Pointer data, const RowExtent& extent, Index column, Vector<S, N> vector) {
  if constexpr (HAS<SLOT>) {
    data += offset_of<SLOT>(p, extent, column);
    if constexpr (ACCESS[SLOT] == VECTORIZED) gc_store(data, vector);
    else {
      GC_UNROLL for (int i = 0; i < N; ++i)
        data[i * step_of<SLOT>(p)] = vector.at[i];
    }
  }
}

// A vector that does not exist reads the row's first instead, so that no branch keeps the loads apart.
template <int N>
GC_INLINE void load(const Params& p, const RowExtent& extent, Index column, bool exists, Vectors<N>& vectors) {
  column = exists ? column : extent.head;
  vectors.column = column;
  vectors.exists = exists;
  fetch<INPUT>(p, p.input, extent, column, vectors.input);
  fetch<OTHER>(p, p.other, extent, column, vectors.other);
  fetch<WEIGHT>(p, p.weight, extent, column, vectors.weight);
  fetch<ADDEND>(p, p.addend, extent, column, vectors.addend);
}

GC_INLINE void load(const Params& p, const RowExtent& extent, Index chunk, int lane, Tile& tile) {
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index column = extent.head + ((chunk * ITEMS + item) * p.lanes + lane) * ALONG;
    load(p, extent, column, column < extent.end, tile.items[item]);
  }
  const Index edge = lane < extent.head ? lane : extent.end + lane - extent.head;
  if constexpr (RAGGED) load(p, extent, edge, chunk == 0 && edge < p.width, tile.edge);
}

template <int SLOT, class S, int N> GC_INLINE T value_of(const Vector<S, N>& vector, int i, T otherwise) {
  if constexpr (HAS<SLOT>) return gc_cast<T>(vector.at[i]);
  else return otherwise;
}

template <int N> GC_INLINE Element element_of(const Vectors<N>& vectors, int i) {
  return {value_of<INPUT>(vectors.input, i, 0), value_of<OTHER>(vectors.other, i, -T(0)),
          value_of<WEIGHT>(vectors.weight, i, 1), value_of<ADDEND>(vectors.addend, i, -T(0))};
}

// Visits the tile's elements of one of the rows that it lies across.
template <class Visit> GC_INLINE void each_element(const Tile& tile, int beside, Visit visit) {
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    if (!tile.items[item].exists) continue;
    GC_UNROLL for (int i = 0; i < ALONG; ++i)
      visit(element_of(tile.items[item], i + beside));
  }
  if (RAGGED && tile.edge.exists) visit(element_of(tile.edge, 0));
}

GC_INLINE int count_of(const Tile& tile) {
  int count = RAGGED && tile.edge.exists;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    count += tile.items[item].exists ? ALONG : 0;
  return count;
}

template <int N> GC_INLINE void rewrite(const Params& p, const RowExtent& extent, const Row* rows, Vectors<N> vectors) {
  if (!vectors.exists) return;
  // These are in cache, and reading them only now leaves the registers to the row.
  fetch<WEIGHT>(p, p.weight, extent, vectors.column, vectors.weight);
  fetch<ADDEND>(p, p.addend, extent, vectors.column, vectors.addend);
  Vector<out_stored, N> out;
  Vector<sum_stored, N> sum;
  GC_UNROLL for (int i = 0; i < N; ++i) {
    const Results results = apply(rows[ACROSS ? i : 0], element_of(vectors, i));
    out.at[i] = gc_cast<out_stored>(results.out);
    sum.at[i] = gc_cast<sum_stored>(results.sum);
  }
  put<OUT>(p, p.out, extent, vectors.column, out);
  put<SUM>(p, p.sum, extent, vectors.column, sum);
}

GC_INLINE void rewrite(const Params& p, const RowExtent& extent, const Row* rows, const Tile& tile) {
  if (!HAS<OUT> || !extent.exists) return;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    rewrite(p, extent, rows, tile.items[item]);
  if constexpr (RAGGED) rewrite(p, extent, rows, tile.edge);
}

template <int SLOT, class Pointer>
GC_INLINE T row_value(const Params& p, Pointer data, const RowExtent& extent, int beside, T otherwise) {
  if constexpr (HAS<SLOT>) return gc_cast<T>(data[extent.row.of[SLOT] + beside * p.rows.stride[0][SLOT]]);
  else return otherwise;
}

GC_INLINE SavedStats saved_stats(const Params& p, const RowExtent& extent, int beside) {
  return {row_value<MEAN>(p, p.mean, extent, beside, 0), row_value<RSTD>(p, p.rstd, extent, beside, 1)};
}

template <int SLOT, class S, class Pointer>
GC_INLINE void put_row_value(const Params& p, Pointer data, const RowExtent& extent, int beside, T value) {
  if constexpr (HAS<SLOT>) data[extent.row.of[SLOT] + beside * p.rows.stride[0][SLOT]] = gc_cast<S>(value);
}

GC_INLINE void put_row(const Params& p, const RowExtent& extent, int beside, Row row) {
  put_row_value<FIRST, first_stored>(p, p.first, extent, beside, row.first);
  put_row_value<SECOND, second_stored>(p, p.second, extent, beside, row.second);
}
