// One pass of a radix sort, by a byte of the keys. A block takes a tile of a line, and each of its warps a run of that.

// Of the threads in this warp that pass the same byte, how many come before this one, and how many there are.
struct Peers {
  int before, count;
};
GC_INLINE Peers peers_of(u32 byte) {
  const int lane = threadIdx.x % GC_WARP;
#ifdef gc_ballot
  auto same = gc_ballot(true);
  GC_UNROLL for (int bit = 0; bit < 8; ++bit) {
    const bool is_set = byte >> bit & 1;
    const auto set = gc_ballot(is_set);
    same &= is_set ? set : ~set;
  }
  return {(int)gc_popcount(same & ((decltype(same)(1) << lane) - 1)), (int)gc_popcount(same)};
#else
  Peers peers = {0, 1};
  GC_NO_UNROLL for (int apart = 1; apart < GC_WARP; ++apart) {
    const bool is_same = gc_shuffle_xor(byte, apart) == byte;
    peers = {peers.before + (is_same && (lane ^ apart) < lane), peers.count + is_same};
  }
  return peers;
#endif
}

constexpr int DIGITS = 256, WARPS = THREADS / GC_WARP, TILE = THREADS * ITEMS;
// The neighbouring digits whose counts one thread adds up.
constexpr int OWN_DIGITS = DIGITS / THREADS;

GC_INLINE u32 digit_of(const Params& p, Ranked entry) { return entry.key() >> p.shift & (DIGITS - 1); }

// Past the line's end they are the worst, which sort last.
GC_INLINE void load_tile(const Params& p, Index line, Index tile, Ranked (&entries)[ITEMS]) {
  const Index first = tile * TILE + (Index)(threadIdx.x / GC_WARP * (GC_WARP * ITEMS) + threadIdx.x % GC_WARP);
  // A load past the end repeats the last, so that none waits on a branch.
  const auto position = [&](int item) { return gc_min(first + item * GC_WARP, p.from_length - 1); };
  if (p.is_first) {
    const T* const input = p.input + gc_offsets(p.starts, line).of[0];
    T values[ITEMS];
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      values[item] = input[position(item) * p.input_step];
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      entries[item] = Ranked::of(Keys<T>::of(values[item], p.descending), first + item * GC_WARP);
  } else {
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      entries[item] = row_of(p, line)[position(item)];
  }
  if (first + ITEMS * GC_WARP <= p.from_length) return;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    if (first + item * GC_WARP >= p.from_length) entries[item] = Ranked::worst();
}

// Counts each warp's digits, and says how many of the same digit come before each entry in its warp.
GC_INLINE void rank(const Params& p, const Ranked (&entries)[ITEMS], u16 (&counts)[WARPS][DIGITS],
                    int (&ranks)[ITEMS]) {
  u16* const own = counts[threadIdx.x / GC_WARP];
  GC_UNROLL for (int digit = 0; digit < DIGITS; digit += GC_WARP)
    own[digit + threadIdx.x % GC_WARP] = 0;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const u32 digit = digit_of(p, entries[item]);
    const Peers peers = peers_of(digit);
    gc_sync_warp();
    ranks[item] = own[digit] + peers.before;
    gc_sync_warp();
    if (peers.before == 0) own[digit] = ranks[item] + peers.count;
  }
  __syncthreads();
}
