// A norm's gradient for its input, from the result's in `other`. With g for that times the weight, the summary holds
// the sum of g (x - mean), and then that of g if there is a mean, or else that of x squared.

typedef Pair Summary;
struct Row {
  T first, second, level, slope;
};

GC_INLINE Summary empty_summary() { return {}; }
GC_INLINE Summary merge(Summary x, Summary y) { return plus(x, y); }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, SavedStats saved, T) {
  Pair sums = {};
  each([&](Element e) {
    const T g = e.other * e.weight, x = e.input * e.inverse_scale;
    sums.a += g * (x - saved.mean);
    sums.b += HAS<MEAN> ? g : HAS<RSTD> ? 0 : x * x;
  });
  return reduce(sums, ADD);
}

GC_INLINE Row finalize(const Params& p, Summary sums, SavedStats saved, T = 1, T inverse_scale = 1) {
  const T rstd = HAS<RSTD> ? saved.rstd : gc_rsqrt(sums.b * p.inverse_width + p.eps * inverse_scale * inverse_scale);
  return {saved.mean, rstd * inverse_scale, HAS<MEAN> ? sums.b * p.inverse_width : 0,
          sums.a * p.inverse_width * rstd * rstd * inverse_scale};
}

GC_INLINE Results apply(Row row, Element e) {
  // Adding zero rounds the product as its mean was rounded, so that the two cancel where they should.
  return {(e.other * e.weight + 0 - row.level - (e.input - row.first) * row.slope) * row.second + e.addend};
}

GC_INLINE T squared_value(Element e) { return e.input; }
GC_INLINE T size_of(Summary sums) { return sums.b; }
GC_INLINE Summary rescaled(Summary sums, T ratio) { return {sums.a * ratio, sums.b * ratio * ratio}; }
