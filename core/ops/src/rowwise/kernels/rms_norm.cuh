// rms_norm. A residual in `other` is added first, and the sum is rounded as it will be stored.

typedef T Summary;
struct Row {
  T first, second;
};

GC_INLINE T summed(Element e) { return HAS<OTHER> ? gc_cast<T>(gc_cast<input_stored>(e.input + e.other)) : e.input; }
GC_INLINE Summary empty_summary() { return 0; }
GC_INLINE Summary merge(Summary x, Summary y) { return x + y; }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, SavedStats, T) {
  T squares = 0;
  each([&](Element e) { squares += (summed(e) * e.inverse_scale) * (summed(e) * e.inverse_scale); });
  return reduce(squares, ADD);
}

GC_INLINE Row finalize(const Params& p, Summary squares, SavedStats, T = 1, T inverse_scale = 1) {
  return {0, gc_rsqrt(squares * p.inverse_width + p.eps * inverse_scale * inverse_scale) * inverse_scale};
}

GC_INLINE Results apply(Row row, Element e) { return {summed(e) * row.second * e.weight, e.input + e.other}; }

GC_INLINE T squared_value(Element e) { return summed(e); }
GC_INLINE T size_of(Summary squares) { return squares; }
GC_INLINE Summary rescaled(Summary squares, T ratio) { return squares * ratio * ratio; }
