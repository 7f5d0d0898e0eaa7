// Each entry's slot, for the lists to be sorted by. One that is skipped or out of range gets the slot past the last.
// Bandwidth bounds it.

GC_KERNEL(scatter_slots) {
  const Index entry = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (entry >= p.count) return;
  const Index slot = slot_of(p, load_indices(p, gc_offsets(p.entries, entry)));
  p.keys[entry] = slot < 0 || slot == p.skipped ? p.slot_count : slot;
}
