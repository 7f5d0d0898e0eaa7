// layer_norm. Squares are taken about a rough mean, the centre, and what the mean exceeds that by is kept apart as the
// rest, so data far from zero loses nothing.

struct Summary { T count, centre, rest, squares; };
struct Row { T first, second, centre, shift; };

GC_INLINE Summary nothing() { return {}; }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, Given, T count) {
  const T share = gc_fast_reciprocal(larger(count, T(1)));
  T total = 0;
  each([&](Element e) { total += e.input; });
  const T centre = reduce(total, ADD) * share;
  Pair sums = {};
  each([&](Element e) {
    const T apart = e.input - centre;
    sums.a += apart, sums.b += apart * apart;
  });
  sums = reduce(sums, ADD);
  const T rest = sums.a * share, squares = sums.b - sums.a * rest;
  return {count, centre, rest, squares < 0 ? 0 : squares};
}

GC_INLINE Summary merge(Summary x, Summary y) {
  if (x.count == 0 || y.count == 0) return x.count == 0 ? y : x;
  const T count = x.count + y.count, share = y.count * gc_fast_reciprocal(count);
  const T apart = (y.centre - x.centre) + (y.rest - x.rest), moved = x.rest + apart * share, centre = x.centre + moved;
  return {count, centre, moved - (centre - x.centre), x.squares + y.squares + apart * apart * (x.count * share)};
}

GC_INLINE Row conclude(const Params& p, Summary s, Given) {
  const T rstd = gc_rsqrt(s.squares * p.share + p.eps);
  return {s.centre + s.rest, rstd, s.centre, -s.rest * rstd};
}

GC_INLINE Results apply(Row row, Element e) {
  return {((e.input - row.centre) * row.second + row.shift) * e.weight + e.addend};
}
