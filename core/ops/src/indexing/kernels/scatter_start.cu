// Starts a scatter's output as its input, or as zeros, so bandwidth bounds it. In place there is nothing to do, which
// is known only at run time. The grid is small and strides through the tensor, so that such a launch ends quickly.

typedef Vector<T, VEC> Word;

GC_KERNEL(scatter_start) {
  if (!p.from_zeros && p.input == p.out) return;
  for (Index first = GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x; first < p.count;
       first += p.blocks * (THREADS * ITEMS)) {
    Word words[ITEMS] = {};
    Offsets<Index, 2> at[ITEMS];
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      at[item] = gc_offsets(p.full, gc_min<Index>(first + item * THREADS, p.count - 1));
    if (!p.from_zeros) {
      GC_UNROLL for (int item = 0; item < ITEMS; ++item)
        words[item] = ((const Word*)p.input)[at[item].of[1]];
    }
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      if (first + item * THREADS < p.count) ((Word*)p.out)[at[item].of[0]] = words[item];
  }
}
