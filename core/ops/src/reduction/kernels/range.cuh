// The smallest and the largest element.

struct State {
  Acc least, most;
};

GC_INLINE State identity(const Params& p) { return {p.highest, p.lowest}; }
GC_INLINE State merge(const Params&, State a, State b) { return {smaller(a.least, b.least), larger(a.most, b.most)}; }

template <int N, int GROUP, class Position>
GC_INLINE State summarise(const Params& p, const Batch<N, GROUP>& batch, Position) {
  State state = {batch.at[0], batch.at[0]};
  GC_UNROLL for (int i = 1; i < N; ++i)
    if (batch.has[i]) state = merge(p, state, {batch.at[i], batch.at[i]});
  return state;
}

template <class Out> GC_INLINE void finish(const Params&, State state, Out* least, Out* most) {
  put(least, state.least);
  put(most, state.most);
}
