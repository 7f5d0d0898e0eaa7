// From the tensors of indices to a slot of the table. Loading is separate from checking, so that loads can overlap.

typedef Vector<T, VEC> Word;
enum { PLAIN, TABLE, FIRST_INDEX };

#define DECLARE(n) i64 at##n;
struct Indices {
  SUBSCRIPTS(DECLARE)
};

template <class O> GC_INLINE Indices load_indices(const Params& p, const O& offsets) {
#define LOAD(n) p.index##n[offsets.of[FIRST_INDEX + n]],
  return {SUBSCRIPTS(LOAD)};
}

// -1 if an index is out of range, which fails the call.
GC_INLINE Index slot_of(const Params& p, const Indices& indices) {
  Index slot = 0;
#define DIGIT(n)                                                                                 \
  if (!gc_check_index(p.fault, p.argument##n, indices.at##n, p.lowest##n, p.size##n)) return -1; \
  slot = slot * p.size##n + (Index)indices.at##n + ((Index)indices.at##n < 0 ? p.size##n : 0);
  SUBSCRIPTS(DIGIT)
  return slot;
}

GC_INLINE Index slot_offset(const Params& p, Index slot) { return gc_offsets(p.slots, slot).of[0]; }
