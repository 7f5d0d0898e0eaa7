// Reductions across the threads of a block: shuffles within a warp, and shared memory between warps. Their order is
// fixed, so results are deterministic.
//
// Every thread of the block must make each call, and gets its group's result. Group sizes are powers of two, and a
// value is a whole number of 32-bit words. Where a group size is known only at run time, all sizes share a compile. It
// is passed by reference so that a kernel parameter is read where it is used, and takes no register until then.

// A butterfly over the threads of a warp that are `first`, 2 * `first` and so on apart, up to but excluding `end`.
template <bool UNROLLED = false, class V, class Combine>
GC_INLINE V warp_reduce(V value, int first, int end, Combine combine) {
  if constexpr (UNROLLED) {
    GC_UNROLL for (int apart = first; apart < end; apart *= 2)
      value = combine(value, gc_shuffle_xor(value, apart));
  } else {
    GC_NO_UNROLL for (int apart = first; apart < end; apart *= 2)
      value = combine(value, gc_shuffle_xor(value, apart));
  }
  return value;
}

// Publishes the value of every STEP-th thread in shared memory. Calls with one STEP and one type share that memory, so
// a call first waits for the readers of the one before, unless it is the kernel's ONLY_CALL.
template <int STEP, bool ONLY_CALL = false, class V> GC_INLINE const V* exchange(V value) {
  __shared__ V slots[(THREADS + STEP - 1) / STEP];
  if constexpr (!ONLY_CALL) __syncthreads();
  if (threadIdx.x % STEP == 0) slots[threadIdx.x / STEP] = value;
  __syncthreads();
  return slots;
}

// Reduces each aligned group of `lanes` neighbouring threads. It takes a V of shared memory for each warp.
template <bool UNROLLED = false, bool ONLY_CALL = false, class V, class Combine>
GC_INLINE V reduce_group(V value, const int& lanes, Combine combine) {
  value = warp_reduce<UNROLLED>(value, 1, gc_min<int>(lanes, GC_WARP), combine);
  if (lanes <= GC_WARP) return value;
  const V* of_warp = exchange<GC_WARP, ONLY_CALL>(value);
  const int thread = threadIdx.x, warps = (u32)lanes / GC_WARP;
  const u32 first = threadIdx.x / GC_WARP & -warps;
  if constexpr (THREADS > GC_WARP * GC_WARP) {
    // The group may have more warps than a warp has threads.
    const int own = thread % GC_WARP & (warps - 1);
    value = of_warp[first + own];
    for (int other = own + GC_WARP; other < warps; other += GC_WARP) value = combine(value, of_warp[first + other]);
    return warp_reduce<UNROLLED>(value, 1, gc_min<int>(warps, GC_WARP), combine);
  }
  return warp_reduce<UNROLLED>(of_warp[first + (thread & (warps - 1))], 1, warps, combine);
}

// The same for a group size that is a constant. A group within a warp takes no shared memory.
template <int LANES, class V, class Combine> GC_INLINE V reduce_lanes(V value, Combine combine) {
  if constexpr (LANES <= GC_WARP) return warp_reduce<true>(value, 1, LANES, combine);
  else return reduce_group<true>(value, LANES, combine);
}

// The sum of `mine` over the threads before this one. That over the whole block is added to `total`. It takes a V of
// shared memory for each warp, so a barrier must come between two calls.
template <class V> GC_INLINE V sum_before(V mine, V& total) {
  constexpr int WARP = GC_WARP < THREADS ? GC_WARP : THREADS;
  V before = 0;
  GC_UNROLL for (int apart = 1; apart < WARP; apart *= 2) {
    const V other = gc_shuffle_xor(mine, apart);
    before += threadIdx.x & apart ? other : 0;
    mine += other;
  }
  const V* of_warp = exchange<WARP, true>(mine);
  GC_UNROLL for (u32 warp = 0; warp < THREADS / WARP; ++warp) {
    before += warp < threadIdx.x / WARP ? of_warp[warp] : 0;
    total += of_warp[warp];
  }
  return before;
}

// Reduces each group of the `lanes` threads that are `stride` apart, where lanes * stride is THREADS. It takes a V of
// shared memory for each thread.
template <class V, class Combine>
GC_INLINE V reduce_strided_group(V value, const int& lanes, const int& stride, Combine combine) {
  value = warp_reduce(value, stride, GC_WARP, combine);
  if (lanes <= 1) return value;
  const V* of_thread = exchange<1>(value);
  const int step = gc_max<int>(stride, GC_WARP), first = threadIdx.x & (step - 1);
  value = of_thread[first];
  GC_NO_UNROLL for (int other = first + step; other < THREADS; other += step)
    value = combine(value, of_thread[other]);
  return value;
}
