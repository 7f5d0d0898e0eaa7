// What the tiled scan kernels share.
//
// Blocks cannot wait for each other, so a line that is split into parts takes two launches of one kernel. The first
// writes only each part's total, and in the second a part starts from the totals of those before it.

template <int N> GC_INLINE Pack<Total, N> combine(Pack<Total, N> a, const Pack<Total, N>& b) {
  GC_UNROLL for (int i = 0; i < N; ++i) a.at[i] = combine(a.at[i], b.at[i]);
  return a;
}

template <class T, int N> GC_INLINE Pack<T, N> identities() {
  Pack<T, N> pack;
  GC_UNROLL for (int i = 0; i < N; ++i) pack.at[i] = gc_cast<T>(IDENTITY);
  return pack;
}

// A pack of the input, held as whole words. Taken apart where it is loaded, it would stall the loads that follow.
template <bool IN_WORDS> struct Holder { typedef Pack<In, PACK> Type; };
template <> struct Holder<true> { typedef Pack<u32, (sizeof(In) * PACK + 3) / 4> Type; };
typedef Holder<sizeof(In) < 4 && sizeof(In) * PACK >= 4>::Type Held;

GC_INLINE Held hold(Pack<In, PACK> pack) { return gc_bit_cast<Held>(pack); }
GC_INLINE Held load_held(const In* from) { return *(const Held*)from; }

GC_INLINE Pack<Total, PACK> widen(Held held) {
  const Pack<In, PACK> pack = gc_bit_cast<Pack<In, PACK>>(held);
  Pack<Total, PACK> wide;
  GC_UNROLL for (int i = 0; i < PACK; ++i) wide.at[i] = gc_cast<Total>(gc_cast<Out>(pack.at[i]));
  return wide;
}

// The first launch goes backwards, so that the second starts on what is still in cache.
GC_INLINE Index block_in_order(const Params& p) { return p.only_totals ? p.blocks - 1 - GC_BLOCK : GC_BLOCK; }

// The total of the threads before this one, and of them all.
template <int N> struct Scanned { Pack<Total, N> before, all; };

// Scans over the threads that are APART apart in each aligned GROUP of threads, as far as they share a warp.
template <int APART, int GROUP, int N> GC_INLINE Scanned<N> scan_in_warp(Pack<Total, N> mine) {
  Scanned<N> scanned = {identities<Total, N>(), mine};
  GC_UNROLL for (int apart = APART; apart < GROUP && apart < GC_WARP; apart *= 2) {
    const Pack<Total, N> theirs = gc_shuffle_xor(scanned.all, apart);
    if (threadIdx.x & apart) scanned.before = combine(scanned.before, theirs);
    scanned.all = combine(scanned.all, theirs);
  }
  return scanned;
}

// The rest of that scan, from the total of this thread's warp.
template <int APART, int GROUP, int N> GC_INLINE Scanned<N> scan_warps(Pack<Total, N> mine) {
  constexpr int STEP = APART > GC_WARP ? APART : GC_WARP, MEMBERS = GROUP / STEP;
  Scanned<N> scanned = {identities<Total, N>(), mine};
  if constexpr (MEMBERS > 1) {
    __shared__ Pack<Total, N> totals[THREADS / STEP][APART];
    const int member = threadIdx.x / STEP, first = member / MEMBERS * MEMBERS, column = threadIdx.x % APART;
    // An earlier call may still be reading.
    __syncthreads();
    if (threadIdx.x % STEP < APART) totals[member][column] = mine;
    __syncthreads();
    scanned.all = totals[first][column];
    const auto take = [&](int other) {
      if (first + other == member) scanned.before = scanned.all;
      scanned.all = combine(scanned.all, totals[first + other][column]);
    };
    // Unrolled, whole packs would take too many registers.
    if constexpr (N == 1) GC_UNROLL for (int other = 1; other < MEMBERS; ++other) take(other);
    else GC_NO_UNROLL for (int other = 1; other < MEMBERS; ++other) take(other);
  }
  return scanned;
}

// The totals of N neighbouring lines before `part`. The LANES threads that share them are APART apart.
template <int APART, int N> GC_INLINE Pack<Total, N> total_before(const Params& p, Index line, Index part) {
  Pack<Total, N> total = identities<Total, N>();
  if (part == 0) return total;
  GC_NO_UNROLL for (Index other = threadIdx.x / APART % LANES; other < part && line < p.lines; other += LANES)
    total = combine(total, gc_load<N>((const Total*)p.totals + other * p.lines + line));
  return scan_warps<APART, APART * LANES>(scan_in_warp<APART, APART * LANES>(total).all).all;
}
