// Transforms each element, combines them into one value, and finishes that.

enum Transform { TRANSFORM_SAME, NAN_TO_ZERO, MAGNITUDE, SQUARE, POWER };
enum Combine { ADD, MULTIPLY, LARGER, SMALLER };
enum Finish { FINISH_SAME, DIVIDE, SQUARE_ROOT, ROOT };

typedef Acc State;

GC_INLINE State identity(const Params& p) {
  return COMBINE == ADD ? 0 : COMBINE == MULTIPLY ? 1 : COMBINE == LARGER ? p.lowest : p.highest;
}

GC_INLINE State merge(const Params&, State a, State b) {
  if constexpr (COMBINE == LARGER) return larger(a, b);
  else if constexpr (COMBINE == SMALLER) return smaller(a, b);
  else if constexpr (Same<Acc, i64>::value) return COMBINE == ADD ? (u64)a + (u64)b : (u64)a * (u64)b;
  else return COMBINE == ADD ? a + b : a * b;
}

// Out of line, as it is long and a batch calls it for each element.
template <class A> GC_COLD A power(A x, A exponent) { return gc_pow(x, exponent); }

template <class A> GC_INLINE A transform(A x, A ord) {
  if constexpr (TRANSFORM == NAN_TO_ZERO) return x != x ? 0 : x;
  else if constexpr (TRANSFORM == MAGNITUDE) return gc_abs(x);
  else if constexpr (TRANSFORM == SQUARE) return x * x;
  else if constexpr (TRANSFORM == POWER) return power(gc_abs(x), ord);
  else return x;
}

template <int N, int GROUP, class Position>
GC_INLINE State summarise(const Params& p, const Batch<N, GROUP>& batch, Position) {
  State state = transform(batch.at[0], p.ord);
  GC_UNROLL for (int i = 1; i < N; ++i)
    if (batch.has[i]) state = merge(p, state, transform(batch.at[i], p.ord));
  return state;
}

template <class A, class Out> GC_INLINE void finish(const Params& p, A state, Out* out, Out*, A scale = 1) {
  if constexpr (FINISH == DIVIDE) state = state / p.divisor * scale;
  else if constexpr (FINISH == SQUARE_ROOT) state = gc_sqrt(state) * scale;
  else if constexpr (FINISH == ROOT) state = power(state, 1 / (A)p.ord) * scale;
  put(out, state);
}

// For rescale.cuh. A plain sum loses nothing to underflow, and a large power needs its largest term to be exactly 1.
constexpr bool CAN_UNDERFLOW = TRANSFORM != TRANSFORM_SAME, ANY_POWER = TRANSFORM == POWER;
template <class A> GC_INLINE A size_of(A state) { return gc_abs(state); }
template <class A> GC_INLINE A rescaled(const Params& p, A state, A ratio) {
  return TRANSFORM == SQUARE ? state * ratio * ratio : state * transform(ratio, p.ord);
}
