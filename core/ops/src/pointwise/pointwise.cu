// A formula over any layouts, in the order of the output's memory. A thread loads ITEMS packs of each tensor and then
// stores its results, so bandwidth bounds all but the heaviest formulas.
//
// When every tensor is dense and aligned the kernel is FLAT. Otherwise how each is reached is read at run time, so
// that a second compile serves all other layouts. If the output cannot take packs, a pack's lanes lie THREADS apart.

enum Access { PACKED, REPEATED, SCATTERED };

template <class S, class W>
GC_INLINE Pack<S, PACK> fetch(const S* data, const W& walk, int access, Index first, Index step, Index count) {
  Pack<S, PACK> pack = {};
  if (access == PACKED && first + PACK <= count) return gc_load<PACK>(data + (FLAT ? first : gc_offsets(walk, first).of[0]));
  if (access == REPEATED && first < count) {
    const S value = data[gc_offsets(walk, first).of[0]];
    GC_UNROLL for (int lane = 0; lane < PACK; ++lane) pack.at[lane] = value;
    return pack;
  }
  GC_UNROLL for (int lane = 0; lane < PACK; ++lane)
    if (first + lane * step < count) pack.at[lane] = data[gc_offsets(walk, first + lane * step).of[0]];
  return pack;
}

#define ACCESS(name) (FLAT ? PACKED : p.name##_access)
#define FETCH(name) packs[item].name = fetch(p.name, p.name##_walk, ACCESS(name), first, step, p.count);

GC_KERNEL(pointwise) {
  const Index step = ACCESS(out) == PACKED ? 1 : THREADS;
  const Index start = GC_BLOCK * (THREADS * PACK * ITEMS) + (Index)threadIdx.x * (ACCESS(out) == PACKED ? PACK : 1);
  Packs packs[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index first = start + item * (THREADS * PACK);
    TENSORS(FETCH)
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index first = start + item * (THREADS * PACK);
    if (first >= p.count) return;
    const Pack<Out, PACK> results = formula::evaluate(p, packs[item]);
    if (ACCESS(out) == PACKED && first + PACK <= p.count) {
      gc_store(p.out + (FLAT ? first : gc_offsets(p.out_walk, first).of[0]), results);
      continue;
    }
    GC_UNROLL for (int lane = 0; lane < PACK; ++lane)
      if (first + lane * step < p.count) p.out[gc_offsets(p.out_walk, first + lane * step).of[0]] = results.at[lane];
  }
}
