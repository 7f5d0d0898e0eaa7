// Sums of squares and other powers leave a float's range long before their results do. So a summary of some elements is
// kept with the `scale` that they were divided by, as in LAPACK's nrm2. It is 1 unless they are very
// large or very small.

template <class S, class F> struct Scaled {
  S summary;
  F scale;
};

// A sum of powers in this range has lost nothing to underflow, and 2^40 such sums do not overflow.
template <class F> struct SafeSums {
  static constexpr F lowest = 0x1p-70f, highest = 0x1p80f;
};
#if GC_HAS_F64
template <> struct SafeSums<f64> {
  static constexpr f64 lowest = 0x1p-900, highest = 0x1p900;
};
#endif

// Zero, infinity and NaN are the same at any scale.
template <class F> GC_INLINE bool depends_on_scale(F magnitude) {
  return magnitude > 0 && magnitude <= Limits<F>::largest;
}

// A power of two near `magnitude`. It and its reciprocal are normal, so dividing by it is exact.
template <class F> GC_INLINE F scale_for(F magnitude) {
  magnitude = gc_min(gc_max(magnitude, Limits<F>::smallest_normal), 1 / Limits<F>::smallest_normal);
  if constexpr (sizeof(F) == 4) return gc_bit_cast<F>(gc_bit_cast<u32>(magnitude) >> 23 << 23);
  else return gc_bit_cast<F>(gc_bit_cast<u64>(magnitude) >> 52 << 52);
}

// Brings two summaries to the larger of their scales, or else to the smaller. size(summary) is its sum of powers, and
// rescale(summary, ratio) is the summary of the same elements times `ratio`.
template <class S, class F, class Size, class Rescale>
GC_INLINE void unify_scales(Scaled<S, F>& a, Scaled<S, F>& b, bool keeps_larger, Size size, Rescale rescale) {
  if (a.scale == b.scale) return;
  const bool a_depends = depends_on_scale(size(a.summary)), b_depends = depends_on_scale(size(b.summary));
  const bool keeps_a = !b_depends || (a_depends && (a.scale > b.scale) == keeps_larger);
  const F scale = keeps_a ? a.scale : b.scale;
  if (a_depends && b_depends) {
    const S moved = rescale(keeps_a ? b.summary : a.summary, (keeps_a ? b.scale : a.scale) / scale);
    a.summary = keeps_a ? a.summary : moved;
    b.summary = keeps_a ? moved : b.summary;
  }
  a.scale = b.scale = scale;
}
