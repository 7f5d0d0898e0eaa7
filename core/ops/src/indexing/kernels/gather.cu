// Any read by indices, in the order of the output's memory. A thread loads the indices of ITEMS words, then the words,
// and then stores them. Copy bandwidth bounds whole rows, whose threads share an index; latency bounds single elements.

GC_KERNEL(gather) {
  const Index first = GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x;
  Indices indices[ITEMS];
  Index from[ITEMS], to[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    // Threads past the end repeat the last loads, so that no branch comes between them.
    const auto offsets = gc_offsets(p.positions, gc_min<Index>(first + item * THREADS, p.count - 1));
    indices[item] = load_indices(p, offsets);
    from[item] = offsets.of[TABLE];
    to[item] = offsets.of[PLAIN];
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index slot = slot_of(p, indices[item]);
    if (slot < 0) return;
    from[item] += slot_offset(p, slot);
  }
  Word words[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    words[item] = ((const Word*)p.table)[from[item]];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    if (first + item * THREADS < p.count) ((Word*)p.out)[to[item]] = words[item];
}
