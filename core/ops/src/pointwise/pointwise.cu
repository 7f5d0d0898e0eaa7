// A formula over any layouts, in the order of the output's memory. A thread loads ITEMS packs of each tensor and then
// stores its results, so bandwidth bounds all but the heaviest formulas.
//
// When every tensor is dense and aligned the kernel is FLAT. Otherwise how each is reached is read at run time, so
// that a second compile serves all other layouts. If the output cannot take packs, a pack's lanes lie THREADS apart.

enum Access { PACKED, REPEATED, SCATTERED };

// A pack as whole words. Were narrow elements held apart, the compiler would wait for each load and unpack it at once.
template <class S, bool IN_WORDS = (sizeof(S) < 4 && sizeof(S) * PACK >= 4)> struct Held { typedef Pack<S, PACK> Type; };
template <class S> struct Held<S, true> { typedef Pack<u32, sizeof(S) * PACK / 4> Type; };

// Calls visit(lane, address) for each lane of a pack that is before the end. A line or a matrix takes fewer divisions.
template <class S, int RANK, class Visit>
GC_INLINE void for_each_lane(S* data, const Walk<Index, RANK, 1>& walk, Index first, Index step, Index count, Visit visit) {
  auto along = [&](auto simpler) {
    GC_UNROLL for (int lane = 0; lane < PACK; ++lane)
      if (first + lane * step < count) visit(lane, data + gc_offsets(simpler, first + lane * step).of[0]);
  };
  if (RANK > 1 && walk.size[0].value == count && walk.stride[0][0] == 1 && step == THREADS && first + PACK * THREADS <= count) {
    // A misaligned line, whose lanes are then at constant distances from one address.
    GC_UNROLL for (int lane = 0; lane < PACK; ++lane) visit(lane, data + first + lane * THREADS);
  } else if (RANK == 1 || walk.size[0].value == count) along(Walk<Index, 1, 1>{{}, {{walk.stride[0][0]}}});
  else if constexpr (RANK > 2) {
    if (walk.size[2].value == 1) along(Walk<Index, 2, 1>{{walk.size[0]}, {{walk.stride[0][0]}, {walk.stride[1][0]}}});
    else along(walk);
  }
}

template <class S, class W, class H = typename Held<S>::Type>
GC_INLINE H fetch(const S* data, const W& walk, int access, Index first, Index step, Index count) {
  if (access == PACKED && first + PACK <= count) return *(const H*)(data + (FLAT ? first : gc_offsets(walk, first).of[0]));
  Pack<S, PACK> pack = {};
  if (access == REPEATED && first < count) {
    const S value = data[gc_offsets(walk, first).of[0]];
    GC_UNROLL for (int lane = 0; lane < PACK; ++lane) pack.at[lane] = value;
  } else {
    for_each_lane(data, walk, first, step, count, [&](int lane, const S* from) { pack.at[lane] = *from; });
  }
  return gc_bit_cast<H>(pack);
}

#define ACCESS(name) (FLAT ? PACKED : p.name##_access)
#define HOLD(name) Held<name##_stored>::Type name##_held[ITEMS];
#define FETCH(name) name##_held[item] = fetch(p.name, p.name##_walk, ACCESS(name), first, step, p.count);
#define UNPACK(name) packs.name = gc_bit_cast<Pack<name##_stored, PACK>>(name##_held[item]);

GC_KERNEL(pointwise) {
  const Index step = ACCESS(out) == PACKED ? 1 : THREADS;
  const Index start = GC_BLOCK * (THREADS * PACK * ITEMS) + (Index)threadIdx.x * (ACCESS(out) == PACKED ? PACK : 1);
  TENSORS(HOLD)
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index first = start + item * (THREADS * PACK);
    TENSORS(FETCH)
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index first = start + item * (THREADS * PACK);
    if (first >= p.count) return;
    Packs packs;
    TENSORS(UNPACK)
    const Pack<Out, PACK> results = formula::evaluate(p, packs);
    if (ACCESS(out) == PACKED && first + PACK <= p.count) {
      gc_store(p.out + (FLAT ? first : gc_offsets(p.out_walk, first).of[0]), results);
      continue;
    }
    for_each_lane(p.out, p.out_walk, first, step, p.count, [&](int lane, Out* to) { *to = results.at[lane]; });
  }
}
