// The sum of exp(x - peak). The peak is the largest element, kept finite so that infinities need no branch.

struct State {
  Acc peak, sum;
};

GC_INLINE Acc decay(Acc x) { return gc_fast_exp2(x * Acc(1.4426950408889634)); }

GC_INLINE State identity(const Params&) { return {-Limits<Acc>::largest, 0}; }

GC_INLINE State merge(const Params&, State a, State b) {
  const Acc scale = decay(-gc_abs(a.peak - b.peak));
  return {gc_max(a.peak, b.peak), a.peak < b.peak ? a.sum * scale + b.sum : b.sum * scale + a.sum};
}

template <int N, int GROUP, class Position>
GC_INLINE State summarise(const Params& p, const Batch<N, GROUP>& batch, Position) {
  State state = identity(p);
  GC_UNROLL for (int i = 0; i < N; ++i)
    if (batch.has[i]) state.peak = gc_max(state.peak, batch.at[i]);
  state.peak = gc_min(state.peak, Limits<Acc>::largest);
  GC_UNROLL for (int i = 0; i < N; ++i)
    if (batch.has[i]) state.sum += decay(batch.at[i] - state.peak);
  return state;
}

template <class Out> GC_INLINE void finish(const Params&, State state, Out* out, Out*) {
  put(out, state.peak + gc_log(state.sum));
}
