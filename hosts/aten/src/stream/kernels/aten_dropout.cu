// PyTorch's dropout stream, in which vectors are dealt out in turn to `columns` threads that each count from the
// offset. Bandwidth bounds it.

GC_KERNEL(aten_dropout) {
  const u64 seed = gc_seed(p.generator), offset = gc_offset(p.generator) / 4;
  drop_vectors<VEC>(p, [&](Index round, int part) {
    const u32 column = gc_divide(round, p.columns);
    return gc_philox(seed, offset + (round * (VEC / 4) + part), column);
  });
}
