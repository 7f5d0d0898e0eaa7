// A thread takes VEC neighbouring channels at one point of the output. Neighbouring threads take neighbouring memory.

struct Own {
  Index at[RANK], source, out, indices;
  // In a plane of the forward call's input, if this point is one of those.
  Index place;
  int channels;
};

GC_INLINE Own own_point(const Params& p, Index number) {
  Own own = {};
  Index vector = CHANNELS_LAST ? gc_divide(number, p.vectors) : 0;
  GC_UNROLL for (int dim = RANK - 1; dim >= 0; --dim) {
    own.at[dim] = gc_divide(number, p.axes[dim].written);
    own.out += own.at[dim] * p.axes[dim].out_stride;
    own.place += own.at[dim] * p.axes[dim].place_stride;
    if (!BACKWARD) own.indices += own.at[dim] * p.axes[dim].indices_stride;
  }
  if (!CHANNELS_LAST) vector = gc_divide(number, p.vectors);
  own.channels = VECTORIZED ? VEC : gc_min<Index>(VEC, p.channels - vector * VEC);
  own.source = number * p.source_batch + vector * VEC * p.source_channel;
  own.out += number * p.out_batch + vector * VEC * p.out_channel;
  own.indices += number * p.indices_batch + vector * VEC * p.indices_channel;
  return own;
}

template <class S> GC_INLINE gc_held<S, VEC> load_channels(const Own& own, const S* from, Index stride) {
  if (VECTORIZED) return gc_hold<VEC>(from);
  Vector<S, VEC> vector;
  GC_UNROLL for (int i = 0; i < VEC; ++i)
    vector.at[i] = from[gc_min(i, own.channels - 1) * stride];
  return gc_bit_cast<gc_held<S, VEC>>(vector);
}

template <class S> GC_INLINE void store_channels(const Own& own, S* to, Index stride, Vector<S, VEC> vector) {
  if (VECTORIZED) return gc_store(to, vector);
  GC_UNROLL for (int i = 0; i < VEC; ++i)
    if (i < own.channels) to[i * stride] = vector.at[i];
}

// The positions whose windows reach `place`, from `first` to `end`. An estimate spares most of the search.
template <class Axis> GC_INLINE Window readers_of(const Params& p, const Axis& axis, Index place) {
  if (RULE == REFLECT) return {0, 3};
  const bool takes_edges = TAPS > 0, is_last = takes_edges && place == axis.input - 1;
  const auto reaches = [&](Index position) { return window_of(p, axis, position).end > place; };
  Index first = 0;
  if (!takes_edges || place > 0) {
    first = gc_min<Index>(fminf(fmaxf((place + axis.shift) * axis.rate, 0), axis.output), axis.output);
    while (first > 0 && reaches(first - 1)) --first;
    while (first < axis.output && !reaches(first)) ++first;
  }
  Index end = is_last ? axis.output : first;
  while (end < axis.output && window_of(p, axis, end).first <= place) ++end;
  return {first, end};
}

// One term of a sum, as far as the outer axes settle it. `mark` is its place, or BACKWARD its offset among the indices.
struct Term {
  Index offset, mark;
  Acc weight;
};

// Calls visit(term) for every combination of what along(dim, each) gives to each(index, weight).
template <int DIM = 0, class Along, class Visit>
GC_INLINE void for_each_term(const Params& p, Term outer, Along along, Visit visit) {
  if constexpr (DIM == RANK) visit(outer);
  else
    along(DIM, [&](Index index, Acc weight) {
      const auto& axis = p.axes[DIM];
      const Index mark = outer.mark + index * (BACKWARD ? axis.indices_stride : axis.place_stride);
      for_each_term<DIM + 1>(p, {outer.offset + index * axis.source_stride, mark, outer.weight * weight}, along, visit);
    });
}
