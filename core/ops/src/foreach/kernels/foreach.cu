// A formula over many dense tensors. A thread loads ITEMS vectors of each operand and then stores its results, so
// bandwidth bounds it. An operand that `repeats` is one value.

template <class S> GC_INLINE gc_held<S, VEC> repeated(S value) {
  Vector<S, VEC> vector;
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
    vector.at[lane] = value;
  return gc_bit_cast<gc_held<S, VEC>>(vector);
}

#define HOLD(name) gc_held<name##_stored, VEC> name##_held[ITEMS];
#define FETCH(name) name##_held[item] = name##_repeats ? repeated(*slot.name) : chunk.load(slot.name, item);
#define UNPACK(name) vectors.name = gc_bit_cast<Vector<name##_stored, VEC>>(name##_held[item]);

GC_KERNEL(foreach) {
  const auto& slot = own_slot(p);
  const Chunk chunk(p, slot);
  TENSORS(HOLD);
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) { TENSORS(FETCH) }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    Vectors vectors;
    TENSORS(UNPACK)
    chunk.store(slot.out, item, formula::evaluate(slot, vectors));
  }
}
