// A batch takes two passes in registers, and batches merge by Chan's formula. The mean is held as `centre + rest`,
// so that the difference of two means keeps its precision however far from zero the data lies.

struct State {
  Acc count, centre, rest, squares;
};

GC_INLINE State identity(const Params&) { return {}; }

GC_INLINE State merge(const Params&, State a, State b) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  const Acc count = a.count + b.count, gap = (b.centre - a.centre) + (b.rest - a.rest);
  const Acc move = gap * (b.count * gc_fast_reciprocal(count)), rest = a.rest + move, centre = a.centre + rest;
  return {count, centre, rest - (centre - a.centre), a.squares + b.squares + gap * move * a.count};
}

template <int N, int GROUP, class Position>
GC_INLINE State summarise(const Params&, const Batch<N, GROUP>& batch, Position) {
  State state = {0, batch.at[0], 0, 0};
  GC_UNROLL for (int i = 0; i < N; ++i)
    if (batch.has[i]) {
      state.count += 1;
      state.rest += batch.at[i] - state.centre;
    }
  state.rest *= gc_fast_reciprocal(state.count);
  GC_UNROLL for (int i = 0; i < N; ++i) {
    const Acc deviation = batch.at[i] - state.centre - state.rest;
    if (batch.has[i]) state.squares += deviation * deviation;
  }
  return state;
}

template <class Out> GC_INLINE void finish(const Params& p, State state, Out* spread, Out* mean, Acc scale = 1) {
  const Acc variance = state.squares / p.divisor;
  put(spread, ROOT ? gc_sqrt(variance) * scale : variance * scale * scale);
  // An infinite element makes the mean NaN, wherever it lies.
  const bool has_mean = state.count > 0 && state.squares == state.squares;
  if (OUTPUTS == 2) put(mean, has_mean ? (state.centre + state.rest) * scale : variance);
}

// For rescale.cuh.
constexpr bool CAN_UNDERFLOW = true, ANY_POWER = false;
GC_INLINE Acc size_of(State state) { return state.centre * state.centre + state.squares; }
GC_INLINE State rescaled(const Params&, State state, Acc ratio) {
  return {state.count, state.centre * ratio, state.rest * ratio, state.squares * ratio * ratio};
}
