// Finds the centres, a block for some features of one: that of the whole sample, and then those of its first clusters.
// Latency bounds it. Any points give right distances, but central ones leave few pairs to recompute.

constexpr int MOST_MEMBERS = 32;

GC_KERNEL(euclidean_centres) {
  __shared__ const T* members[MOST_MEMBERS];
  Index batch = GC_BLOCK;
  const Index part = gc_divide(batch, p.parts);
  const int centre = gc_divide(batch, p.most_centres), own = threadIdx.x;
  int count = MOST_MEMBERS;
  if (centre == 0 && own < count) members[own] = sampled_row(p, batch, p.sample * own / count);
#if CLUSTERS
  __shared__ i32 leaders[THREADS], chosen;
  const i32 leader = leaders[own] = own < p.sample ? p.leaders[batch * THREADS + own] : own;
  int followers = 0, centres = 1;
  if (gc_block_any(leader != own))
    _Pragma("unroll 16") for (int i = 0; i < p.sample; ++i) followers += leaders[i] == own;
  if (sum_before<int>(followers > 1, centres) + 1 == centre && followers > 1) chosen = own;
  if (centre == 0 && part == 0 && own == 0) p.centre_counts[batch] = gc_min(centres, CENTRES);
  if (centre >= centres) return;
  __syncthreads();
  if (centre > 0) {
    const bool is_member = leader == chosen;
    const int place = sum_before<int>(is_member, count = 0);
    if (is_member && place < MOST_MEMBERS) members[place] = sampled_row(p, batch, own);
    count = gc_min(count, MOST_MEMBERS);
  }
#endif
  __syncthreads();

  for (Index feature = part * THREADS + own; feature < p.steps * DEPTH; feature += p.parts.value * THREADS) {
    const Index offset = gc_min(feature, p.k - 1) * p.x1_feature;
    const f32 first = gc_cast<f32>(members[0][offset]);
    f32 sum = 0, spread = 0;
    GC_UNROLL for (int i = 1; i < MOST_MEMBERS; ++i) {
      const f32 difference = i < count ? gc_cast<f32>(members[i][offset]) - first : 0;
      sum += difference;
      spread = fmaxf(spread, fabsf(difference));
    }
    // On a coarse grid, so that data on a grid stays on one, and its ties stay exact.
    const f32 grid = gc_bit_cast<f32>(gc_bit_cast<u32>(spread) & 0x7f800000u) / 8;
    const f32 mean = grid > 0 ? rintf((first + sum / count) / grid) * grid : first;
    centre_of(p, batch, centre)[feature] = feature < p.k && fabsf(mean) <= Limits<f32>::largest ? mean : 0;
  }
}
