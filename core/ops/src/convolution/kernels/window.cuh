// Which place of the source a position reads at a tap, in each of RANK dimensions, innermost first: position * step +
// tap * dilation + offset. A filter's terms are each tap's channels, padded to whole vectors.

#define AXIS(field, dim) ((dim) == 0 ? p.field##_0 : (dim) == 1 ? p.field##_1 : p.field##_2)

// A position of one image.
struct Position {
  // Where its first tap reads, and that place's offset in the source.
  Index places[RANK], in_source;
  Index in_result;
};

GC_INLINE Position position_of(const Params& p, Index row) {
  Position position = {};
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim) {
    const Index at = gc_divide(row, AXIS(positions, dim));
    position.places[dim] = at * AXIS(step, dim) + AXIS(offset, dim);
    position.in_source += (u64)position.places[dim] * AXIS(source, dim);
    position.in_result += at * AXIS(result, dim);
  }
  position.in_source += (u64)row * p.source_batch;
  position.in_result += row * p.result_batch;
  return position;
}

// A vector of terms.
struct Terms {
  // What it adds to a position's places and offset.
  Index places[RANK], in_source;
  Index in_weight;
  // Of its elements that are not padding.
  int count;
};

GC_INLINE Terms terms_from(const Params& p, Index first) {
  constexpr int VEC = 16 / sizeof(T);
  Index tap = first;
  const Index channel = gc_divide(tap, p.padded_channels);
  Terms terms = {{}, channel, channel, first >= p.terms ? 0 : RAGGED ? elements_before<VEC>(p.channels, channel) : VEC};
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim) {
    const Index at = dim + 1 < RANK ? gc_divide(tap, AXIS(taps, dim)) : tap;
    terms.places[dim] = at * AXIS(dilation, dim);
    terms.in_source += (u64)terms.places[dim] * AXIS(source, dim);
    terms.in_weight += at * AXIS(weight, dim);
  }
  return terms;
}

// Starts to copy what a position reads for some terms, or zeros. Offsets outside the source may have wrapped.
GC_INLINE void gather(const Params& p, T* to, const T* source, const Position& position, const Terms& terms,
                      bool is_row) {
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim) {
    const Index place = position.places[dim] + terms.places[dim];
    is_row &= sizeof(Index) == 4 ? (u32)place < (u32)AXIS(places, dim) : (u64)place < (u64)AXIS(places, dim);
  }
  gc_copy_async(to, source + (Index)((u64)position.in_source + terms.in_source), is_row ? terms.count : 0);
}
