// Merges pairs of sorted runs, of which only the first `wanted` entries matter. A block makes one tile of the result:
// it finds how much of each run comes before that, and keeps the better half of the next tile of each. The search's
// latency bounds short lines, and bandwidth long ones.

constexpr int TILE = THREADS * ITEMS;

// How many of the first `count` merged entries are from `a`. Each warp searches for itself, a lane for each probe.
GC_INLINE Index taken_from(const gc_stored<Ranked>* a, Index a_length, const gc_stored<Ranked>* b, Index b_length,
                           Index count) {
  Index low = gc_max<Index>(count - b_length, 0), high = gc_min(count, a_length);
  while (low < high) {
    const Index step = (high - low + GC_WARP - 1) / GC_WARP,
                probe = low + (Index)(threadIdx.x % GC_WARP + 1) * step - 1;
    const int is_taken = probe < high && !(Ranked(b[count - 1 - probe]) < a[probe]);
    low += step * reduce_lanes<GC_WARP>(is_taken, [](int x, int y) { return x + y; });
    high = gc_min(high, low + step - 1);
  }
  return low;
}

GC_KERNEL(sort_merge) {
  Index line = GC_BLOCK;
  const Index done = gc_divide(line, p.tiles) * TILE, first = gc_divide(line, p.pairs) * p.run * 2;
  const Index a_length = gc_min(p.from_length - first, p.wanted);
  const Index b_length = gc_min(gc_max<Index>(p.from_length - first - p.run, 0), p.wanted);
  if (done >= a_length + b_length) return;
  const auto *a = row_of(p, line) + first, *b = a + p.run;
  const Index a_done = taken_from(a, a_length, b, b_length, done), b_done = done - a_done;

  Items<Ranked, ITEMS> items, mirrored;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const int position = item * THREADS + threadIdx.x, mirror = TILE - 1 - position;
    items.at[item] = a_done + position < a_length ? Ranked(a[a_done + position]) : Ranked::worst();
    mirrored.at[item] = b_done + mirror < b_length ? Ranked(b[b_done + mirror]) : Ranked::worst();
  }
  compare_exchange<false>(items, mirrored, false);
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    staged<Ranked, ITEMS>(item * THREADS + threadIdx.x) = items.at[item];
  __syncthreads();
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    items.at[item] = staged<Ranked, ITEMS>(threadIdx.x * ITEMS + item);
  bitonic_merge(items, THREADS);

  stage(items);
  GC_NO_UNROLL for (int position = threadIdx.x; position < TILE && first + done + position < p.to_length;
                  position += THREADS)
    store_entry(p, line, first + done + position, staged<Ranked, ITEMS>(position));
}
