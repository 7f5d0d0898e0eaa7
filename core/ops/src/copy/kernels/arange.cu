// arange. A thread works out ITEMS vectors of 16 bytes, each element from its own index, so fill bandwidth bounds it.

GC_INLINE T value_at(const Params& p, Index index) { return gc_cast<T>(p.start + p.step * (Acc)index); }

GC_KERNEL(arange) {
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index first = ((GC_BLOCK * ITEMS + item) * THREADS + (Index)threadIdx.x) * VEC;
    if (first + VEC > p.count) {
      GC_NO_UNROLL for (Index index = first; index < p.count; ++index)
        p.out[index * p.stride] = value_at(p, index);
      return;
    }
    Vector<T, VEC> vector;
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      vector.at[lane] = value_at(p, first + lane);
    gc_store(p.out + first * p.stride, vector);
  }
}
