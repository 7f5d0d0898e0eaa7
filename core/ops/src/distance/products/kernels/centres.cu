// Finds the centres, a thread for each feature: that of the whole sample, and then those of its first clusters.
// Latency bounds it. Any points give right distances, but central ones leave few pairs to recompute.

constexpr int MOST_MEMBERS = 32;

GC_KERNEL(euclidean_centres) {
  __shared__ const T* members[MOST_MEMBERS];
  Index batch = GC_BLOCK;
  const Index feature = gc_divide(batch, p.parts) * THREADS + (Index)threadIdx.x;
  const int centre = batch % CENTRES;
  batch /= CENTRES;
  int count = MOST_MEMBERS;
  if (centre == 0 && threadIdx.x < count)
    members[threadIdx.x] = sampled_row(p, batch, sample_size(p) * threadIdx.x / count);
#if CLUSTERS
  __shared__ i32 leaders[THREADS], chosen;
  const i32 leader = leaders[threadIdx.x] = p.leaders[batch * THREADS + (Index)threadIdx.x];
  __syncthreads();
  int followers = 0, centres = 1;
  _Pragma("unroll 16") for (int i = 0; i < THREADS; ++i) followers += leaders[i] == threadIdx.x;
  if (sum_before<int>(followers > 1, centres) + 1 == centre && followers > 1) chosen = threadIdx.x;
  if (centre == 0 && feature == 0) p.centre_counts[batch] = gc_min(centres, CENTRES);
  if (centre >= centres) return;
  __syncthreads();
  if (centre > 0) {
    const bool is_member = leader == chosen;
    const int place = sum_before<int>(is_member, count = 0);
    if (is_member && place < MOST_MEMBERS) members[place] = sampled_row(p, batch, threadIdx.x);
    count = gc_min(count, MOST_MEMBERS);
  }
#endif
  __syncthreads();

  f32 mean = 0;
  if (feature < p.k) {
    const f32 first = gc_cast<f32>(members[0][feature * p.x1_feature]);
    f32 sum = 0, spread = 0;
    GC_UNROLL for (int i = 1; i < MOST_MEMBERS; ++i) {
      const f32 offset = gc_cast<f32>(members[i < count ? i : 0][feature * p.x1_feature]) - first;
      sum += offset;
      spread = fmaxf(spread, fabsf(offset));
    }
    // On a coarse grid, so that data on a grid stays on one, and its ties stay exact.
    const f32 grid = gc_bit_cast<f32>(gc_bit_cast<u32>(spread) & 0x7f800000u) / 8;
    mean = grid > 0 ? rintf((first + sum / count) / grid) * grid : first;
  }
  if (feature < p.steps * DEPTH)
    p.centres[((i64)batch * CENTRES + centre) * (p.steps * DEPTH) + feature] = fabsf(mean) <= Limits<f32>::largest ? mean : 0;
}
