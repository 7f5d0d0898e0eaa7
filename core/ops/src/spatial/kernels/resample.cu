// A weighted sum over each window, or BACKWARD over the windows that read a place, so neither needs atomics. Windows
// overlap in the cache, so bandwidth bounds small ones, and instructions large ones.

template <class Axis>
GC_INLINE Acc divisor_of(const Params& p, const Axis& axis, const Window& window, Index position) {
  if (IS_ANTIALIASED) return ((const Acc*)p.divisors)[axis.first_divisor + position];
  return DIVIDES && p.divisor == 0 ? window.divisor : 1;
}

// Calls each(position, weight) for those of the `readers` that read `place`.
template <class Axis, class Each>
GC_INLINE void for_each_reader(const Params& p, const Axis& axis, const Window& readers, Index place, Each each) {
  for (Index reader = readers.first; reader < readers.end; ++reader) {
    if (RULE == REFLECT) {
      // A place is read as itself, and in each mirror of which it is not the edge.
      const Index last = axis.input - 1, tap = reader == 0 ? place : reader == 1 ? -place : 2 * last - place;
      const Index position = tap + axis.padding;
      if ((reader == 0 || tap != place) && position >= 0 && position < axis.output) each(position, 1);
      continue;
    }
    const Window window = window_of(p, axis, reader);
    Acc weight = TAPS > 0 ? 0 : weight_of(axis, window, place);
    GC_UNROLL for (int tap = 0; tap < TAPS; ++tap)
      if (TAPS == 1 || place_of(axis, window.first + tap) == place)
        weight += weight_of(axis, window, window.first + tap);
    each(reader, DIVIDES ? weight * gc_fast_reciprocal(divisor_of(p, axis, window, reader)) : weight);
  }
}

GC_KERNEL(resample) {
  const Index number = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (number >= p.count) return;
  const Own own = own_point(p, number);
  Window windows[RANK];
  Acc divisor = p.divisor == 0 ? 1 : p.divisor;
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim) {
    windows[dim] = BACKWARD ? readers_of(p, p.axes[dim], own.at[dim]) : window_of(p, p.axes[dim], own.at[dim]);
    if (!BACKWARD) divisor *= divisor_of(p, p.axes[dim], windows[dim], own.at[dim]);
  }
  const auto along = [&](int dim, auto each) {
    const Window& window = windows[dim];
    const auto take = [&](Index tap) { each(place_of(p.axes[dim], tap), weight_of(p.axes[dim], window, tap)); };
    if constexpr (BACKWARD) for_each_reader(p, p.axes[dim], window, own.at[dim], each);
    else if constexpr (TAPS > 0) {
      GC_UNROLL for (int tap = 0; tap < TAPS; ++tap)
        take(window.first + tap);
    } else {
      for (Index tap = window.first; tap < window.end; ++tap) take(tap);
    }
  };
  Vector<T, VEC> results;
  Vector<Acc, VEC> sums = {};
  constexpr bool MOVES = TAPS == 1 && !BACKWARD;
  for_each_term(p, {own.source, 0, 1}, along, [&](Term term) {
    results = gc_bit_cast<Vector<T, VEC>>(load_channels(own, p.source + term.offset, p.source_channel));
    GC_UNROLL for (int i = 0; i < VEC; ++i)
      if constexpr (!MOVES) sums.at[i] += term.weight * gc_cast<Acc>(results.at[i]);
  });
  GC_UNROLL for (int i = 0; i < VEC; ++i)
    if constexpr (!MOVES) results.at[i] = gc_cast<T>(DIVIDES ? sums.at[i] / divisor : sums.at[i]);
  store_channels(own, p.out + own.out, p.out_channel, results);
}
