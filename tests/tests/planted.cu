// The sum of each run of THREADS values, with the fault that FAULT names planted in it.

enum {
  SOUND,
  PAST_THE_END,
  BEFORE_THE_START,
  WRITES_INPUT,
  MISALIGNED,
  SHARED_INDEX,
  SHARED_POINTER,
  UNWRITTEN,
  MISSING_BARRIER,
  REUSE_WITHOUT_BARRIER,
  DIVERGENT_BARRIER,
  WARP_32,
  WARP_64,
  TOO_MUCH_SHARED
};

GC_KERNEL(planted) {
  constexpr int WARP = FAULT == WARP_64 ? 64 : GC_WARP, WARPS = THREADS / GC_WARP;
  __shared__ f32 of_warp[FAULT == TOO_MUCH_SHARED ? 20000 : WARPS + (FAULT == UNWRITTEN)];
  const Index at = GC_BLOCK * THREADS + (Index)threadIdx.x;
  f32 sum = p.in[at + (FAULT == PAST_THE_END) - (FAULT == BEFORE_THE_START)];
  if (FAULT == WRITES_INPUT) *(f32*)p.in = 0;
  if (FAULT == MISALIGNED) sum += gc_load<4>(p.in + 1).at[0];

  for (int lanes = FAULT == WARP_32 ? 16 : WARP / 2; lanes > 0; lanes /= 2) sum += gc_shuffle_xor(sum, lanes);
  const int warp = threadIdx.x / GC_WARP;
  f32* volatile untraceable = of_warp;
  if (threadIdx.x % GC_WARP == 0) {
    if (FAULT == SHARED_POINTER) untraceable[warp + 1] = sum;
    else of_warp[warp + (FAULT == SHARED_INDEX)] = sum;
  }
  if (FAULT == DIVERGENT_BARRIER && threadIdx.x >= 100) return;
  if (FAULT != MISSING_BARRIER) __syncthreads();

  f32 total = 0;
  for (int i = 0; i < WARPS + (FAULT == UNWRITTEN); ++i) total += of_warp[i];
  if (FAULT == REUSE_WITHOUT_BARRIER && threadIdx.x == THREADS - 1) of_warp[0] = 0;
  if (threadIdx.x == 0) p.out[GC_BLOCK] = total * p.scale;
}

// Released plugins use this name of the prelude.
static_assert(sizeof(Pack<f32, 4>) == 16, "");
