// A formula of one tensor over short rows, a thread for each, so no threads combine their values. Bandwidth bounds it
// in f32, and instructions in the half types.

template <int SLOT, class Pointer> GC_INLINE T of_column(const Params& p, Pointer data, int column, T otherwise) {
  if constexpr (HAS<SLOT>) return gc_cast<T>(data[column * p.columns.stride[0][SLOT]]);
  else return otherwise;
}

template <int SLOT, class S, class Pointer>
GC_INLINE void put_of_row(const Params& p, Pointer data, Index row, T value) {
  if constexpr (HAS<SLOT>) data[row * p.rows.stride[0][SLOT]] = gc_cast<S>(value);
}

// On the very shortest rows, a loop's own instructions would outnumber the formula's.
template <class Visit> GC_INLINE void each_column(const Params& p, Visit visit) {
  if constexpr (UNROLLED_WIDTH > 0) {
    GC_UNROLL for (int i = 0; i < UNROLLED_WIDTH; ++i)
      if (i < (int)p.width) visit(i);
  } else {
    for (int i = 0; i < (int)p.width; ++i) visit(i);
  }
}

GC_KERNEL(rowwise_short) {
  rewrite_rows(p, p.input, p.out, [&](Index number, input_stored* values) {
    const auto element = [&](int i) -> Element {
      return {gc_cast<T>(values[i]), -T(0), of_column<WEIGHT>(p, p.weight, i, 1),
              of_column<ADDEND>(p, p.addend, i, -T(0))};
    };
    const auto each = [&](auto visit) { each_column(p, [&](int i) { visit(element(i)); }); };
    const Row row = finalize_row(p, each, NO_REDUCE, [](bool flag) { return flag; }, SavedStats{0, 1});
    put_of_row<FIRST, first_stored>(p, p.first, number, row.first);
    put_of_row<SECOND, second_stored>(p, p.second, number, row.second);
    each_column(p, [&](int i) { values[i] = gc_cast<out_stored>(apply(row, element(i)).out); });
  });
}
