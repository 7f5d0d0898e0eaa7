// A formula over any layouts, in the order of the output's memory. A thread loads ITEMS vectors of each tensor and then
// stores its results, so bandwidth bounds all but the heaviest formulas.
//
// When every tensor is dense and aligned the kernel is FLAT. Otherwise each tensor's `Access` is read at run time, so
// that a second compile serves all other layouts. If the output cannot take vectors, a thread's elements lie THREADS
// apart, so that accesses still coalesce.

enum Access { VECTORIZED, REPEATED, SCATTERED };

// Calls visit(lane, address) for each lane of a vector that is before the end.
// Walks of one or two dimensions have their own paths, which take fewer divisions.
template <class S, int RANK, class Visit>
GC_INLINE void for_each_lane(S* data, const Walk<Index, RANK, 1>& walk, Index first, Index step, Index count,
                             Visit visit) {
  auto along = [&](auto simpler) {
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      if (first + lane * step < count) visit(lane, data + gc_offsets(simpler, first + lane * step).of[0]);
  };
  if (RANK > 1 && walk.size[0].value == count && walk.stride[0][0] == 1 && step == THREADS &&
      first + VEC * THREADS <= count) {
    // A misaligned line, whose lanes are then at constant distances from one address.
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      visit(lane, data + first + lane * THREADS);
  } else if (RANK == 1 || walk.size[0].value == count) along(Walk<Index, 1, 1>{{}, {{walk.stride[0][0]}}});
  else if constexpr (RANK > 2) {
    if (walk.size[2].value == 1) along(Walk<Index, 2, 1>{{walk.size[0]}, {{walk.stride[0][0]}, {walk.stride[1][0]}}});
    else along(walk);
  }
}

template <class S, class W, class H = gc_held<S, VEC>>
GC_INLINE H fetch(const S* data, const W& walk, int access, Index first, Index step, Index count) {
  if (access == VECTORIZED && first + VEC <= count)
    return *(const H*)(data + (FLAT ? first : gc_offsets(walk, first).of[0]));
  Vector<S, VEC> vector = {};
  if (access == REPEATED && first < count) {
    const S value = data[gc_offsets(walk, first).of[0]];
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      vector.at[lane] = value;
  } else {
    for_each_lane(data, walk, first, step, count, [&](int lane, const S* from) { vector.at[lane] = *from; });
  }
  return gc_bit_cast<H>(vector);
}

#define ACCESS(name) (FLAT ? VECTORIZED : p.name##_access)
#define HOLD(name) gc_held<name##_stored, VEC> name##_held[ITEMS];
#define FETCH(name) name##_held[item] = fetch(p.name, p.name##_walk, ACCESS(name), first, step, p.count);
#define UNPACK(name) vectors.name = gc_bit_cast<Vector<name##_stored, VEC>>(name##_held[item]);

GC_KERNEL(pointwise) {
  const Index step = ACCESS(out) == VECTORIZED ? 1 : THREADS;
  const Index start = GC_BLOCK * (THREADS * VEC * ITEMS) + (Index)threadIdx.x * (ACCESS(out) == VECTORIZED ? VEC : 1);
  TENSORS(HOLD);
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index first = start + item * (THREADS * VEC);
    TENSORS(FETCH)
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index first = start + item * (THREADS * VEC);
    if (first >= p.count) return;
    Vectors vectors;
    TENSORS(UNPACK)
    const Vector<Out, VEC> results = formula::evaluate(p, vectors);
    if (ACCESS(out) == VECTORIZED && first + VEC <= p.count) {
      gc_store(p.out + (FLAT ? first : gc_offsets(p.out_walk, first).of[0]), results);
      continue;
    }
    for_each_lane(p.out, p.out_walk, first, step, p.count, [&](int lane, Out* to) { *to = results.at[lane]; });
  }
}
