// A norm's gradients for its weight and bias. Here a row is one feature through the whole batch, so the means are in
// `addend` and the rstds in `weight`.

typedef Pair Summary;
struct Row {
  T first, second;
};

GC_INLINE Summary empty_summary() { return {}; }
GC_INLINE Summary merge(Summary x, Summary y) { return plus(x, y); }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, SavedStats, T) {
  Pair sums = {};
  each([&](Element e) {
    sums.a += e.other * ((e.input - e.addend) * e.weight);
    sums.b += e.other;
  });
  return reduce(sums, ADD);
}

GC_INLINE Row finalize(const Params&, Summary sums, SavedStats) { return {sums.a, sums.b}; }
GC_INLINE Results apply(Row, Element) { return {}; }
