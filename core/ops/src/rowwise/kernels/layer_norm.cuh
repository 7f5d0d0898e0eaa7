// layer_norm. Squares are taken about a rough mean, the centre, and what the mean exceeds that by is kept apart as the
// rest, so data far from zero loses nothing.

struct Summary {
  T count, centre, rest, squares;
};
struct Row {
  T first, second, scale, centre, slope, shift;
};

GC_INLINE Summary nothing() { return {}; }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, Given, T count) {
  const T share = gc_fast_reciprocal(larger(count, T(1)));
  T total = 0;
  each([&](Element e) { total += e.input * e.scale; });
  const T centre = reduce(total, ADD) * share;
  Pair sums = {};
  each([&](Element e) {
    const T apart = e.input * e.scale - centre;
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

GC_INLINE Row conclude(const Params& p, Summary s, Given, T unit = 1, T scale = 1) {
  // In a row of equal numbers eps is all there is, and scaled down it might underflow.
  const T eps_scale = s.squares == 0 && scale < 1 ? 1 : scale;
  const T slope = gc_rsqrt(s.squares * p.share + p.eps * eps_scale * eps_scale);
  return {(s.centre + s.rest) * unit, slope * eps_scale, scale, s.centre, slope, -s.rest * slope};
}

GC_INLINE Results apply(Row row, Element e) {
  return {((e.input * row.scale - row.centre) * row.slope + row.shift) * e.weight + e.addend};
}

GC_INLINE T squared_value(Element e) { return e.input; }
GC_INLINE T size_of(Summary s) { return s.centre * s.centre + s.squares; }
GC_INLINE Summary rescaled(Summary s, T ratio) {
  return {s.count, s.centre * ratio, s.rest * ratio, s.squares * ratio * ratio};
}
