// The first of the largest or smallest elements, or the first NaN.

struct State {
  Acc value;
  Index position;
};

GC_INLINE bool beats(Acc a, Acc b) { return !(LARGEST ? a <= b : a >= b) & (b == b); }

GC_INLINE State identity(const Params& p) {
  return {LARGEST ? p.lowest : p.highest, (Index)(~0ull >> (65 - 8 * sizeof(Index)))};
}

GC_INLINE State merge(const Params&, State a, State b) {
  const bool takes_b = beats(b.value, a.value) | (!beats(a.value, b.value) & (b.position < a.position));
  return {takes_b ? b.value : a.value, takes_b ? b.position : a.position};
}

template <int N, int GROUP, class Position>
GC_INLINE State summarise(const Params&, const Batch<N, GROUP>& batch, Position position) {
  Acc best = batch.at[0];
  int at = 0;
  GC_UNROLL for (int first = 0; first < N; first += GROUP) {
    Acc best_here = batch.at[first];
    int here = first;
    GC_UNROLL for (int i = first + 1; i < first + GROUP; ++i)
      if (beats(batch.at[i], best_here)) {
        best_here = batch.at[i];
        here = i;
      }
    if (first == 0 || (batch.has[first] & beats(best_here, best))) {
      best = best_here;
      at = here;
    }
  }
  return {best, position(at)};
}

template <class Out> GC_INLINE void finish(const Params&, State state, Out* values, gc_stored<i64>* indices) {
  if (OUTPUTS == 2) put(values, state.value);
  *indices = state.position;
}
