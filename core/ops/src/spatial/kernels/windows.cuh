// The rules: along one axis, the taps that a position of the result reads, and their weights. As in window.rs.

// clang-format off
enum Rule { MAX, ADAPTIVE_MAX, AVERAGE, ADAPTIVE_AVERAGE, NEAREST, NEAREST_EXACT, LINEAR, CUBIC, LINEAR_AA, CUBIC_AA, REFLECT, REPLICATE };
// clang-format on
constexpr bool IS_ANTIALIASED = RULE == LINEAR_AA || RULE == CUBIC_AA;
constexpr bool DIVIDES = RULE == AVERAGE || RULE == ADAPTIVE_AVERAGE || IS_ANTIALIASED;
// The taps of every window, where that is fixed. Those past an edge then read a place within it.
constexpr int TAPS = RULE == LINEAR ? 2 : RULE == CUBIC ? 4 : RULE >= NEAREST && !IS_ANTIALIASED ? 1 : 0;

// Neither end falls as the position rises.
struct Window {
  Index first, end;
  Acc centre, divisor;
};

template <class F> GC_INLINE F fused(F a, F b, F c) {
  if constexpr (sizeof(F) == 4) return fmaf(a, b, c);
  else return fma(a, b, c);
}

template <class Axis> GC_INLINE Window window_of(const Params& p, const Axis& axis, Index position) {
  const Acc middle = position + Acc(0.5);
  if constexpr (RULE == MAX || RULE == AVERAGE) {
    const Index start = position * axis.stride - axis.padding, end = gc_min(start + axis.reach, axis.input);
    const Index padded = gc_min(axis.reach, axis.input + axis.padding - start), first = gc_max<Index>(start, 0);
    return {RULE == MAX ? start : first, end, 0, Acc(p.counts_padding ? padded : end - first)};
  } else if constexpr (RULE == ADAPTIVE_MAX || RULE == ADAPTIVE_AVERAGE) {
    const u64 start = (u64)position * axis.input;
    const Index first = start / axis.output, end = (start + axis.input + axis.output - 1) / axis.output;
    return {first, end, 0, Acc(end - first)};
  } else if constexpr (RULE == NEAREST || RULE == NEAREST_EXACT) {
    const Index first = ((f32)position + (RULE == NEAREST ? 0 : 0.5f)) * (f32)axis.scale;
    return {first, first + 1};
  } else if constexpr (RULE == LINEAR || RULE == CUBIC) {
    Acc centre = fused<Acc>(axis.scale, p.align_corners ? position : middle, p.align_corners ? 0 : -0.5f);
    if (RULE == LINEAR) centre = gc_max<Acc>(centre, 0);
    const Index whole = gc_min<Index>(centre < 0 ? -1 : (Index)centre, axis.input - 1), first = whole - (RULE == CUBIC);
    return {first, first + TAPS, gc_min<Acc>(centre - whole, 1)};
  } else if constexpr (IS_ANTIALIASED) {
    const Acc centre = fused<Acc>(axis.scale, middle, 0),
              support = gc_max<Acc>(axis.scale, 1) * (RULE == CUBIC_AA ? 2 : 1);
    return {gc_max<Index>(centre - support + Acc(0.5), 0), gc_min<Index>(centre + support + Acc(0.5), axis.input),
            centre};
  } else {
    return {position - axis.padding, position - axis.padding + 1};
  }
}

// Keys' cubic, whose slope at 1 is `a`.
GC_INLINE Acc cubic(Acc x, Acc a) {
  x = gc_abs(x);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

template <class Axis> GC_INLINE Acc weight_of(const Axis& axis, const Window& window, Index tap) {
  if (RULE == LINEAR) return tap == window.first ? 1 - window.centre : window.centre;
  if (RULE == CUBIC) return cubic(Acc(tap - window.first - 1) - window.centre, -0.75f);
  if (!IS_ANTIALIASED) return 1;
  const Acc x = (tap - window.centre + Acc(0.5)) * gc_fast_reciprocal(gc_max<Acc>(axis.scale, 1));
  return RULE == LINEAR_AA ? gc_max<Acc>(1 - gc_abs(x), 0) : cubic(x, -0.5f);
}

template <class Axis> GC_INLINE Index place_of(const Axis& axis, Index tap) {
  const Index last = axis.input - 1;
  if (RULE == REFLECT) return tap < 0 ? -tap : tap > last ? 2 * last - tap : tap;
  return TAPS > 0 ? gc_min(gc_max<Index>(tap, 0), last) : tap;
}
