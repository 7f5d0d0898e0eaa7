// Takes the place of accumulate.cuh, to make the method in the namespace `unscaled` safe from overflow and underflow.
// The rare thread whose sum is out of range reads its elements again, and divides each batch by its dominant element.

typedef Scaled<unscaled::State, Acc> State;

// Under a negative power it is the smallest elements that dominate.
GC_INLINE bool largest_dominates(const Params& p) { return !unscaled::ANY_POWER || p.ord > 0; }

GC_INLINE State identity(const Params& p) { return {unscaled::identity(p), 1}; }

GC_INLINE State merge(const Params& p, State a, State b) {
  const auto size = [](unscaled::State state) { return unscaled::size_of(state); };
  const auto rescale = [&](unscaled::State state, Acc ratio) { return unscaled::rescaled(p, state, ratio); };
  unify_scales(a, b, largest_dominates(p), size, rescale);
  return {unscaled::merge(p, a.summary, b.summary), a.scale};
}

GC_INLINE bool is_in_range(unscaled::State state) {
  const Acc size = unscaled::size_of(state);
  return size <= SafeSums<Acc>::highest && (!unscaled::CAN_UNDERFLOW || size >= SafeSums<Acc>::lowest);
}

template <class B, class Position>
GC_INLINE unscaled::State absorb(const Params& p, unscaled::State state, B batch, Position position) {
  return unscaled::merge(p, state, unscaled::summarise(p, batch, position));
}

template <int N, int GROUP, class Position>
GC_INLINE State absorb(const Params& p, State state, Batch<N, GROUP> batch, Position position) {
  Acc dominant = gc_abs(batch.at[0]);
  GC_UNROLL for (int i = 1; i < N; ++i) {
    const Acc magnitude = gc_abs(batch.at[i]);
    if (batch.has[i]) dominant = largest_dominates(p) ? gc_max(dominant, magnitude) : gc_min(dominant, magnitude);
  }
  const Acc scale = !depends_on_scale(dominant) ? 1 : unscaled::ANY_POWER ? dominant : scale_for(dominant);
  const Acc inverse_scale = gc_fast_reciprocal(scale);
  GC_UNROLL for (int i = 0; i < N; ++i)
    batch.at[i] = unscaled::ANY_POWER ? batch.at[i] / scale : batch.at[i] * inverse_scale;
  return merge(p, state, State{unscaled::summarise(p, batch, position), scale});
}

template <int N, class Fold> GC_INLINE States<State, N> accumulate(const Params& p, Fold fold) {
  const States<unscaled::State, N> plain = fold(unscaled::identity(p));
  States<State, N> states;
  bool is_safe = true;
  GC_UNROLL for (int i = 0; i < N; ++i) {
    states.at[i] = {plain.at[i], 1};
    is_safe &= is_in_range(plain.at[i]);
  }
  return is_safe ? states : fold(identity(p));
}

GC_INLINE State merge_lanes(const Params& p, State state, const int& lanes) {
  const auto reduce = [&](auto value, auto combine) {
    return reduce_group</*UNROLLED=*/false, /*ONLY_CALL=*/true>(value, lanes, combine);
  };
  if (gc_block_any(state.scale != 1)) return reduce(state, [&](State a, State b) { return merge(p, a, b); });
  return {reduce(state.summary, [&](unscaled::State a, unscaled::State b) { return unscaled::merge(p, a, b); }), 1};
}

template <class Out> GC_INLINE void finish(const Params& p, State state, Out* first, Out* last) {
  unscaled::finish(p, state.summary, first, last, state.scale);
}
