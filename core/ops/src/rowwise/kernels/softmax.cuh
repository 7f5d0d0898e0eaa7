// softmax and log_softmax. The peak is never below the lowest finite number, so that masked elements add zeros and
// not NaNs. The peak ignores a NaN, but the total does not.

struct Summary {
  T peak, total;
};
struct Row {
  T first, second;
};

GC_INLINE Summary empty_summary() { return {-Limits<T>::largest, 0}; }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, SavedStats, T) {
  Summary s = empty_summary();
  each([&](Element e) { s.peak = larger(s.peak, e.input); });
  s.peak = reduce(s.peak, [](T x, T y) { return larger(x, y); });
  each([&](Element e) { s.total += gc_fast_exp(e.input - s.peak); });
  return {s.peak, reduce(s.total, ADD)};
}

GC_INLINE Summary merge(Summary x, Summary y) {
  const T scale = gc_fast_exp(-gc_abs(x.peak - y.peak));
  return x.peak < y.peak ? Summary{y.peak, x.total * scale + y.total} : Summary{x.peak, y.total * scale + x.total};
}

GC_INLINE Row finalize(const Params& p, Summary s, SavedStats) {
  return {s.peak, LOG ? gc_log(s.total) : p.safe && s.total == 0 ? 0 : gc_fast_reciprocal(s.total)};
}

GC_INLINE Results apply(Row row, Element e) {
  return {LOG ? e.input - row.first - row.second : gc_fast_exp(e.input - row.first) * row.second};
}
