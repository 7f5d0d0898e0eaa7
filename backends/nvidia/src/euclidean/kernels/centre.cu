// Finds a point near the middle of a sample of x1's rows, a thread for each feature. Latency bounds it.
// Any point gives right distances, but a central one leaves few pairs to recompute. It does not depend on x2, so equal
// rows there get equal distances in every call.

constexpr int SAMPLE = 32;

GC_KERNEL(euclidean_centre) {
  Index batch = GC_BLOCK;
  const Index feature = gc_divide(batch, p.parts) * THREADS + (Index)threadIdx.x;
  f32 centre = 0;
  if (feature < p.k) {
    const T* column = p.x1 + (gc_offsets(p.batch, batch).of[0] + feature * p.x1_feature);
    const f32 first = gc_cast<f32>(*column);
    f32 sum = 0, spread = 0;
    GC_UNROLL for (int i = 1; i < SAMPLE; ++i) {
      const f32 offset = gc_cast<f32>(column[Index((i64)p.m * i / SAMPLE) * p.x1_row]) - first;
      sum += offset;
      spread = fmaxf(spread, fabsf(offset));
    }
    // On a coarse grid, so that data on a grid stays on one, and its ties stay exact.
    const f32 grid = gc_bit_cast<f32>(gc_bit_cast<u32>(spread) & 0x7f800000u) / 8;
    centre = grid > 0 ? rintf((first + sum / SAMPLE) / grid) * grid : first;
  }
  p.centre[GC_BLOCK * THREADS + (Index)threadIdx.x] = fabsf(centre) <= Limits<f32>::largest ? centre : 0;
}
