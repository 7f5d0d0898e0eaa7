// Makes the method in the namespace `unscaled` safe from overflow and underflow. The rare batch whose sum is out of
// range is summarised again from its registers, divided by the magnitude of its dominant element.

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

template <int N, int GROUP, class Position>
GC_INLINE State summarise(const Params& p, Batch<N, GROUP> batch, Position position) {
  const unscaled::State plain = unscaled::summarise(p, batch, position);
  const Acc size = unscaled::size_of(plain);
  if (size <= SafeSums<Acc>::highest && (!unscaled::CAN_UNDERFLOW || size >= SafeSums<Acc>::lowest)) return {plain, 1};

  Acc dominant = gc_abs(batch.at[0]);
  GC_UNROLL for (int i = 1; i < N; ++i) {
    const Acc magnitude = gc_abs(batch.at[i]);
    if (batch.has[i]) dominant = largest_dominates(p) ? gc_max(dominant, magnitude) : gc_min(dominant, magnitude);
  }
  if (!depends_on_scale(dominant)) return {plain, 1};
  const Acc scale = unscaled::ANY_POWER ? dominant : scale_for(dominant), inverse_scale = gc_fast_reciprocal(scale);
  GC_UNROLL for (int i = 0; i < N; ++i)
    batch.at[i] = unscaled::ANY_POWER ? batch.at[i] / scale : batch.at[i] * inverse_scale;
  return {unscaled::summarise(p, batch, position), scale};
}

template <class Out> GC_INLINE void finish(const Params& p, State state, Out* first, Out* last) {
  unscaled::finish(p, state.summary, first, last, state.scale);
}
