// An expression with several outputs and no rows. A thread takes one vector of each tensor, so bandwidth bounds it.

GC_KERNEL(map) {
  const Index position = (GC_BLOCK * THREADS + (Index)threadIdx.x) * VEC;
  if (position >= p.count) return;
  Place place;
  locate<0, RANK>(p, position, place);
  store(p, place, load(p, place), Totals{});
}
