// Moves each entry to its place by one digit, keeping the order of equal ones. `counts` are summed over the tiles so
// far. A block orders its tile in shared memory, so that it writes runs of neighbours. Bandwidth bounds it.

GC_RESIDENT_KERNEL(radix_move, RESIDENT) {
  __shared__ u16 counts[WARPS][DIGITS];
  __shared__ Ranked ordered[TILE];
  // From a position in `ordered` to one in the line.
  __shared__ int moves[DIGITS];
  Index line = GC_BLOCK;
  const Index tile = gc_divide(line, p.tiles);
  Ranked entries[ITEMS];
  int ranks[ITEMS];
  load_tile(p, line, tile, entries);
  const int first = threadIdx.x * OWN_DIGITS;
  int through[OWN_DIGITS], in_line[OWN_DIGITS], in_tile[OWN_DIGITS];
  GC_UNROLL for (int i = 0; i < OWN_DIGITS; ++i) {
    through[i] = p.counts[(i64)GC_BLOCK * DIGITS + first + i];
    in_line[i] = p.counts[((i64)(line + 1) * p.tiles.value - 1) * DIGITS + first + i];
  }
  rank(p, entries, counts, ranks);

  // One scan serves both counts: the line's in the high word, and the tile's in the low.
  u64 own = 0, all = 0;
  GC_UNROLL for (int i = 0; i < OWN_DIGITS; ++i) {
    in_tile[i] = 0;
    GC_UNROLL for (int warp = 0; warp < WARPS; ++warp)
      in_tile[i] += counts[warp][first + i];
    own += (u64)in_line[i] << 32 | in_tile[i];
  }
  const u64 before = sum_before(own, all);
  int line_start = before >> 32, start = (u32)before;
  GC_UNROLL for (int i = 0; i < OWN_DIGITS; ++i) {
    moves[first + i] = line_start + (through[i] - in_tile[i]) - start;
    line_start += in_line[i];
    GC_UNROLL for (int warp = 0; warp < WARPS; ++warp) {
      const int count = counts[warp][first + i];
      counts[warp][first + i] = start;
      start += count;
    }
  }
  __syncthreads();
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    ordered[counts[threadIdx.x / GC_WARP][digit_of(p, entries[item])] + ranks[item]] = entries[item];
  __syncthreads();
  _Pragma("unroll 4") for (int item = 0; item < ITEMS; ++item) {
    const int at = item * THREADS + threadIdx.x;
    const Ranked entry = ordered[at];
    // The entries past the line's end land past it too.
    const Index position = moves[digit_of(p, entry)] + at;
    if (position < p.to_length) store_entry(p, line, position, entry);
  }
}
