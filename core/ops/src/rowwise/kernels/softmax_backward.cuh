// The gradients of softmax and log_softmax, from the result in `input` and its gradient in `other`.

typedef T Summary;
struct Row {
  T first, second;
};

GC_INLINE Summary empty_summary() { return 0; }
GC_INLINE Summary merge(Summary x, Summary y) { return x + y; }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, SavedStats, T) {
  T total = 0;
  each([&](Element e) { total += LOG ? e.other : e.other * e.input; });
  return reduce(total, ADD);
}

GC_INLINE Row finalize(const Params&, Summary total, SavedStats) { return {total}; }

GC_INLINE Results apply(Row row, Element e) {
  return {LOG ? e.other - gc_fast_exp(e.input) * row.first : e.input * (e.other - row.first)};
}
