// Combines a value across each aligned group of LANES threads, where LANES is a power of two up to THREADS.
// Every thread of the block must call it, and every thread gets its group's result. V is a whole number of words.

template <int LANES, class V, class Combine> GC_INLINE V reduce_lanes(V value, Combine combine) {
  GC_UNROLL for (int apart = 1; apart < LANES && apart < GC_WARP; apart *= 2)
    value = combine(value, gc_shuffle_xor(value, apart));
  if constexpr (LANES > GC_WARP) {
    constexpr int WARPS = LANES / GC_WARP;
    __shared__ V partial[THREADS / GC_WARP];
    const int warp = threadIdx.x / GC_WARP;
    // An earlier call may still be reading.
    __syncthreads();
    if (threadIdx.x % GC_WARP == 0) partial[warp] = value;
    __syncthreads();
    const V* group = partial + warp / WARPS * WARPS;
    if constexpr (WARPS <= GC_WARP) return reduce_lanes<WARPS>(group[threadIdx.x % WARPS], combine);
    value = group[0];
    for (int other = 1; other < WARPS; ++other) value = combine(value, group[other]);
  }
  return value;
}
