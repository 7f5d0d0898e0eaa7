// The largest of each window, or BACKWARD the sum over the windows whose index is this place. Bandwidth bounds it, and
// the indices are most of the bytes. The first of a tie wins, and the last NaN.

template <class I> GC_INLINE void pool(const Params& p, const Own& own, I* indices) {
  Window windows[RANK];
  Vector<Acc, VEC> best;
  Index first_place = 0, places[VEC];
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim) {
    const Index dilation = UNROLLED ? 1 : p.axes[dim].dilation;
    Window& window = windows[dim] = window_of(p, p.axes[dim], own.at[dim]);
    if (window.first < 0) window.first = dilation - 1 - (-1 - window.first) % dilation;
    first_place += window.first * p.axes[dim].place_stride;
  }
  bool is_empty = false;
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim)
    is_empty |= !UNROLLED && windows[dim].first >= windows[dim].end;
  GC_UNROLL for (int i = 0; i < VEC; ++i) {
    best.at[i] = gc_bit_cast<f32>(0xff800000u);
    places[i] = is_empty ? -1 : first_place;
  }
  const auto along = [&](int dim, auto each) {
    // A tap past the end repeats the last, so that no load waits on a branch.
    GC_UNROLL for (int tap = 0; tap < UNROLLED; ++tap)
      each(gc_min(windows[dim].first + tap, windows[dim].end - 1), 1);
    for (Index tap = windows[dim].first; !UNROLLED && tap < windows[dim].end; tap += p.axes[dim].dilation) each(tap, 1);
  };
  for_each_term(p, {own.source, 0, 1}, along, [&](Term term) {
    const auto values = gc_unpack<Acc, T, VEC>(load_channels(own, p.source + term.offset, p.source_channel));
    GC_UNROLL for (int i = 0; i < VEC; ++i) {
      const bool wins = values.at[i] > best.at[i] || values.at[i] != values.at[i];
      best.at[i] = wins ? values.at[i] : best.at[i];
      places[i] = wins ? term.mark : places[i];
    }
  });
  store_channels(own, p.out + own.out, p.out_channel, gc_convert<T>(best));
  if (!HAS_INDICES) return;
  Vector<I, VEC> chosen;
  GC_UNROLL for (int i = 0; i < VEC; ++i)
    chosen.at[i] = (i64)places[i];
  store_channels(own, indices + own.indices, p.indices_channel, chosen);
}

template <class I> GC_INLINE void unpool(const Params& p, const Own& own, const I* indices) {
  Window readers[RANK];
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim)
    readers[dim] = readers_of(p, p.axes[dim], own.at[dim]);
  const auto along = [&](int dim, auto each) {
    for (Index reader = readers[dim].first; reader < readers[dim].end; ++reader) each(reader, 1);
  };
  Vector<Acc, VEC> sums = {};
  for_each_term(p, {own.source, own.indices, 1}, along, [&](Term term) {
    const auto chosen = load_channels(own, indices + term.mark, p.indices_channel);
    const auto grad = gc_unpack<Acc, T, VEC>(load_channels(own, p.source + term.offset, p.source_channel));
    GC_UNROLL for (int i = 0; i < VEC; ++i)
      sums.at[i] += (i64)chosen.at[i] == own.place ? grad.at[i] : 0;
  });
  store_channels(own, p.out + own.out, p.out_channel, gc_convert<T>(sums));
}

template <class P> GC_INLINE void run(const P& p, const Own& own) {
  if constexpr (BACKWARD) unpool(p, own, p.indices);
  else pool(p, own, p.indices);
}

GC_KERNEL(max_pool) {
  const Index number = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (number < p.count) run(p, own_point(p, number));
}
