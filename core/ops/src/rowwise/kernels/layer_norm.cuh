// layer_norm. Squares are taken about `centre`, an estimate of the mean. Its correction is kept apart as `rest`, so
// data far from zero loses no precision.

struct Summary {
  T count, centre, rest, squares;
};
struct Row {
  T first, second, inverse_scale, centre, slope, shift;
};

GC_INLINE Summary empty_summary() { return {}; }

template <class Each, class Reduce> GC_INLINE Summary summarize(Each each, Reduce reduce, SavedStats, T count) {
  const T share = gc_fast_reciprocal(larger(count, T(1)));
  T total = 0;
  each([&](Element e) { total += e.input * e.inverse_scale; });
  const T centre = reduce(total, ADD) * share;
  Pair sums = {};
  each([&](Element e) {
    const T apart = e.input * e.inverse_scale - centre;
    sums.a += apart;
    sums.b += apart * apart;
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

GC_INLINE Row finalize(const Params& p, Summary s, SavedStats, T scale = 1, T inverse_scale = 1) {
  // In a row of equal numbers eps is all there is, and scaled down it might underflow.
  const T eps_inverse_scale = s.squares == 0 && inverse_scale < 1 ? 1 : inverse_scale;
  const T slope = gc_rsqrt(s.squares * p.inverse_width + p.eps * eps_inverse_scale * eps_inverse_scale);
  return {(s.centre + s.rest) * scale, slope * eps_inverse_scale, inverse_scale, s.centre, slope, -s.rest * slope};
}

GC_INLINE Results apply(Row row, Element e) {
  return {((e.input * row.inverse_scale - row.centre) * row.slope + row.shift) * e.weight + e.addend};
}

GC_INLINE T squared_value(Element e) { return e.input; }
GC_INLINE T size_of(Summary s) { return s.centre * s.centre + s.squares; }
GC_INLINE Summary rescaled(Summary s, T ratio) {
  return {s.count, s.centre * ratio, s.rest * ratio, s.squares * ratio * ratio};
}
