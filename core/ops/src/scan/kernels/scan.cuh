// What the tiled scan kernels share.
//
// Blocks cannot wait for each other, so a line that is split into parts takes two launches. The first writes
// only each part's total, and in the second a part starts from the totals of those before it.
//
// A tree of sums may round one element's total to below its neighbour's. So the total at the end of a thread's elements
// is formed exactly as the next thread forms its start, and if none of its terms is negative, no total may pass that.

template <int N> GC_INLINE Vector<Total, N> combine(Vector<Total, N> a, const Vector<Total, N>& b) {
  GC_UNROLL for (int i = 0; i < N; ++i)
    a.at[i] = combine(a.at[i], b.at[i]);
  return a;
}

// Whether none of the N terms term(i), which sum to `total`, is negative. Adding their magnitudes costs a GPU half of
// what comparing them would.
template <int N, class F, class Term> GC_INLINE bool never_falls(Term term, F total) {
  if constexpr (IS_FLOAT_SUM) {
    F magnitude = gc_abs(term(0));
    GC_UNROLL for (int i = 1; i < N; ++i)
      magnitude += gc_abs(term(i));
    return magnitude == total;
  }
  return false;
}

// The total `partial` after `start`, held to at most `end` if it `is_capped`. fmin ignores a NaN.
template <class F> GC_INLINE F advance(F start, F partial, F end, bool is_capped) {
  if constexpr (!IS_FLOAT_SUM) return combine(start, partial);
  else if constexpr (sizeof(F) == 4) return fminf(start + partial, is_capped ? end : gc_bit_cast<F>(~0u));
  else return fmin(start + partial, is_capped ? end : gc_bit_cast<F>(~0ull));
}

template <class T, int N> GC_INLINE Vector<T, N> identities() {
  Vector<T, N> vector;
  GC_UNROLL for (int i = 0; i < N; ++i)
    vector.at[i] = gc_cast<T>(IDENTITY);
  return vector;
}

typedef gc_held<In, VEC> Loaded;

GC_INLINE Loaded to_loaded(Vector<In, VEC> vector) { return gc_bit_cast<Loaded>(vector); }
GC_INLINE Loaded load_vector(const In* from) { return *(const Loaded*)from; }

GC_INLINE Vector<Total, VEC> upcast(Loaded loaded) {
  const Vector<In, VEC> vector = gc_bit_cast<Vector<In, VEC>>(loaded);
  Vector<Total, VEC> totals;
  GC_UNROLL for (int i = 0; i < VEC; ++i)
    totals.at[i] = gc_cast<Total>(gc_cast<Out>(vector.at[i]));
  return totals;
}

// The first launch goes backwards, so that the second starts on what is still in cache.
GC_INLINE Index block_in_order(const Params& p) { return ONLY_TOTALS ? p.blocks - 1 - GC_BLOCK : GC_BLOCK; }

// The total of the threads before this one, of those and this one, and of them all.
template <int N> struct Scanned {
  Vector<Total, N> before, through, all;
};

// Scans over the threads that are APART apart in each aligned GROUP of threads, as far as they share a warp.
template <int APART, int GROUP, int N> GC_INLINE Scanned<N> scan_in_warp(Vector<Total, N> mine) {
  Scanned<N> scanned = {identities<Total, N>(), mine, mine};
  GC_UNROLL for (int apart = APART; apart < GROUP && apart < GC_WARP; apart *= 2) {
    const Vector<Total, N> theirs = gc_shuffle_xor(scanned.all, apart);
    if (threadIdx.x & apart) {
      scanned.before = combine(scanned.before, theirs);
      scanned.through = combine(scanned.through, theirs);
    }
    scanned.all = combine(scanned.all, theirs);
  }
  return scanned;
}

// The rest of that scan, from the total of this thread's warp. It leaves out `through`.
template <int APART, int GROUP, int N> GC_INLINE Scanned<N> scan_warps(Vector<Total, N> mine) {
  constexpr int STEP = APART > GC_WARP ? APART : GC_WARP, MEMBERS = GROUP / STEP;
  Scanned<N> scanned = {identities<Total, N>(), mine, mine};
  if constexpr (MEMBERS > 1) {
    __shared__ Vector<Total, N> totals[THREADS / STEP][APART];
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
    // Unrolled, whole vectors would take too many registers.
    if constexpr (N == 1) GC_UNROLL
      for (int other = 1; other < MEMBERS; ++other) take(other);
    else GC_NO_UNROLL
      for (int other = 1; other < MEMBERS; ++other) take(other);
  }
  return scanned;
}

// Where a part of N neighbouring lines lies among their totals.
template <int N> struct Part {
  Vector<Total, N> start, end, own_total;

  // From a total within the part to one of the whole line.
  __device__ __forceinline__ Total to_line_total(int i, Total partial) const {
    return SPLIT ? advance(start.at[i], partial, end.at[i], partial <= own_total.at[i]) : partial;
  }
};

// The LANES threads that share the lines are APART apart. Every part adds up the same tree, with more or fewer leaves.
template <int APART, int N> GC_INLINE Part<N> locate_part(const Params& p, Index line, Index part) {
  Part<N> found = {identities<Total, N>(), identities<Total, N>(), identities<Total, N>()};
  if (!SPLIT || ONLY_TOTALS) return found;
  const Total* totals = (const Total*)p.totals + line;
  const int lane = threadIdx.x / APART % LANES;
  if (line < p.lines) found.own_total = gc_load<N>(totals + part * p.lines);
  GC_NO_UNROLL for (Index other = lane; other < part && line < p.lines; other += LANES)
    found.start = combine(found.start, gc_load<N>(totals + other * p.lines));
  found.end = lane == part % LANES ? combine(found.start, found.own_total) : found.start;
  const auto across_lanes = [](Vector<Total, N> mine) {
    return scan_warps<APART, APART * LANES>(scan_in_warp<APART, APART * LANES>(mine).all).all;
  };
  found.start = across_lanes(found.start);
  if constexpr (IS_FLOAT_SUM) found.end = across_lanes(found.end);
  return found;
}
