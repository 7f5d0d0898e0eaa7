// select_scatter in one pass, in the order of the output's memory. A thread loads ITEMS vectors of up to 16 bytes
// and then stores them, so copy bandwidth bounds it. If SLICE_IN_VECTORS, a vector comes from one tensor or the other.
// Otherwise the few vectors that meet the slice are patched an element at a time.

GC_INLINE bool in_slice(const Params& p, Index within) { return within >= p.start && within < p.start + p.run; }

GC_INLINE Index src_offset(const Params& p, Index outer, Index within) {
  return gc_offsets(p.slice, outer * p.run + within - p.start).of[0];
}

GC_INLINE void patch(const Params& p, Index element, Vector<T, VEC>& vector) {
  Index outer = element, within = gc_divide(outer, p.period);
  const Index until_slice = p.start - within + (within >= p.start + p.run ? p.period.value : 0);
  if (until_slice >= VEC) return;
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
    if (in_slice(p, within)) vector.at[lane] = gc_cast<T>(p.src[src_offset(p, outer, within)]);
    if (++within == p.period.value) {
      within = 0;
      ++outer;
    }
  }
}

GC_KERNEL(select_scatter) {
  const Index first = (GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x) * VEC;
  Vector<T, VEC> vectors[ITEMS];
  Index out_offsets[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index element = first + item * (THREADS * VEC);
    if (element + VEC > p.count) continue;
    const Offsets<Index, 2> offsets = gc_offsets(p.full, element);
    const T* from = p.input + offsets.of[1];
    if (SLICE_IN_VECTORS) {
      Index outer = element, within = gc_divide(outer, p.period);
      if (in_slice(p, within)) from = (const T*)p.src + src_offset(p, outer, within);
    }
    vectors[item] = gc_load<VEC>(from);
    out_offsets[item] = offsets.of[0];
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index element = first + item * (THREADS * VEC);
    if (element + VEC > p.count) continue;
    if (!SLICE_IN_VECTORS) patch(p, element, vectors[item]);
    gc_store(p.out + out_offsets[item], vectors[item]);
  }

  // What is left after the last full vector.
  if (SLICE_IN_VECTORS || first != 0) return;
  GC_NO_UNROLL for (Index element = p.count / VEC * VEC; element < p.count; ++element) {
    const Offsets<Index, 2> offsets = gc_offsets(p.full, element);
    Index outer = element, within = gc_divide(outer, p.period);
    p.out[offsets.of[0]] =
        in_slice(p, within) ? gc_cast<T>(p.src[src_offset(p, outer, within)]) : p.input[offsets.of[1]];
  }
}
