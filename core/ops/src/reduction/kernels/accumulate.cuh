// How a thread takes in its batches, for a method that needs no rescaling.

template <class B, class Position> GC_INLINE State absorb(const Params& p, State state, B batch, Position position) {
  return merge(p, state, summarise(p, batch, position));
}

// fold(initial) absorbs the thread's elements for each of its results.
template <int N, class Fold> GC_INLINE States<State, N> accumulate(const Params& p, Fold fold) {
  return fold(identity(p));
}

GC_INLINE State merge_lanes(const Params& p, State state, const int& lanes) {
  const auto combine = [&](State a, State b) { return merge(p, a, b); };
  return reduce_group</*UNROLLED=*/false, /*ONLY_CALL=*/true>(state, lanes, combine);
}
