// A norm's gradient for its input, from the result's in `other`. With g for that times the weight, the summary holds
// the sum of g (x - mean), and then that of g if there is a mean, or else that of x squared.

typedef Pair Summary;
struct Row { T first, second, level, slope; };

GC_INLINE Summary nothing() { return {}; }
GC_INLINE Summary merge(Summary x, Summary y) { return plus(x, y); }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, Given given, T) {
  Pair sums = {};
  each([&](Element e) {
    const T g = e.other * e.weight;
    sums.a += g * (e.input - given.mean);
    sums.b += HAS<MEAN> ? g : HAS<RSTD> ? 0 : e.input * e.input;
  });
  return reduce(sums, ADD);
}

GC_INLINE Row conclude(const Params& p, Summary sums, Given given) {
  const T rstd = HAS<RSTD> ? given.rstd : gc_rsqrt(sums.b * p.share + p.eps);
  return {given.mean, rstd, HAS<MEAN> ? sums.b * p.share : 0, sums.a * p.share * rstd * rstd};
}

GC_INLINE Results apply(Row row, Element e) {
  // Adding zero rounds the product as its mean was rounded, so that the two cancel where they should.
  return {(e.other * e.weight + 0 - row.level - (e.input - row.first) * row.slope) * row.second + e.addend};
}
