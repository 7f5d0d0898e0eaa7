// How often each digit comes in each tile. Bandwidth and the warps' votes bound it about equally. It goes from the end,
// which is what the cache may still hold.

GC_KERNEL(radix_count) {
  __shared__ u16 counts[WARPS][DIGITS];
  const Index block = p.lines * p.tiles.value - 1 - GC_BLOCK;
  Index line = block;
  const Index tile = gc_divide(line, p.tiles);
  Ranked entries[ITEMS];
  int ranks[ITEMS];
  load_tile(p, line, tile, entries);
  rank(p, entries, counts, ranks);
  for (int digit = threadIdx.x; digit < DIGITS; digit += THREADS) {
    int count = 0;
    GC_UNROLL for (int warp = 0; warp < WARPS; ++warp)
      count += counts[warp][digit];
    p.counts[(i64)block * DIGITS + digit] = count;
  }
}
