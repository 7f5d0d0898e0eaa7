// select_scatter in one pass, in the order of the output's memory. A thread loads ITEMS packs of up to 16 bytes
// and then stores them, so copy bandwidth bounds it. When the slice is made of WHOLE_PACKS, a pack comes from one
// tensor or the other; otherwise the few packs that meet the slice are patched an element at a time.

GC_INLINE bool in_slice(const Params& p, Index within) { return within >= p.start && within < p.start + p.run; }

GC_INLINE Index src_offset(const Params& p, Index outer, Index within) {
  return gc_offsets(p.slice, outer * p.run + within - p.start).of[0];
}

GC_INLINE void patch(const Params& p, Index element, Pack<T, PACK>& pack) {
  Index outer = element, within = gc_divide(outer, p.period);
  const Index until_slice = p.start - within + (within >= p.start + p.run ? p.period.value : 0);
  if (until_slice >= PACK) return;
  GC_UNROLL for (int lane = 0; lane < PACK; ++lane) {
    if (in_slice(p, within)) pack.at[lane] = gc_cast<T>(p.src[src_offset(p, outer, within)]);
    if (++within == p.period.value) within = 0, ++outer;
  }
}

GC_KERNEL(select_scatter) {
  const Index first = (GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x) * PACK;
  Pack<T, PACK> packs[ITEMS];
  Index places[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index element = first + item * (THREADS * PACK);
    if (element + PACK > p.count) continue;
    const Offsets<Index, 2> offsets = gc_offsets(p.whole, element);
    const T* from = p.input + offsets.of[1];
    if (WHOLE_PACKS) {
      Index outer = element, within = gc_divide(outer, p.period);
      if (in_slice(p, within)) from = (const T*)p.src + src_offset(p, outer, within);
    }
    packs[item] = gc_load<PACK>(from);
    places[item] = offsets.of[0];
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index element = first + item * (THREADS * PACK);
    if (element + PACK > p.count) continue;
    if (!WHOLE_PACKS) patch(p, element, packs[item]);
    gc_store(p.out + places[item], packs[item]);
  }

  // What is left after the last whole pack.
  if (WHOLE_PACKS || first != 0) return;
  GC_NO_UNROLL for (Index element = p.count / PACK * PACK; element < p.count; ++element) {
    const Offsets<Index, 2> offsets = gc_offsets(p.whole, element);
    Index outer = element, within = gc_divide(outer, p.period);
    p.out[offsets.of[0]] = in_slice(p, within) ? gc_cast<T>(p.src[src_offset(p, outer, within)]) : p.input[offsets.of[1]];
  }
}
