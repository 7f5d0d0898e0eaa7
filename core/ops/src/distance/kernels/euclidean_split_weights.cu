// Splits the two factors of a gradient, which take the places of x1 and x2. A block takes 16 rows of weights, each a
// pair's gradient over its distance, or 16 features of the centred other rows. Bandwidth bounds it.
// It also flags the rows whose product would lose too much to cancellation.

// How much longer than the differences, on the weighted average, the centred rows may be.
constexpr f32 MOST_CANCELLATION = 3;

struct Totals {
  f64 weight;
  // Of the other rows' lengths, `weighted_length` is the sum times |weight|, and `used_length` the sum where that is
  // not 0.
  f32 largest, longest, size, weighted_length, used_length, gradient;
  __device__ void add(Totals other) {
    weight += other.weight;
    size += other.size;
    weighted_length += other.weighted_length;
    used_length += other.used_length;
    gradient += other.gradient;
    largest = gc_max_magnitude(largest, other.largest);
    longest = gc_max_magnitude(longest, other.longest);
  }
};

// A point's squared length, or NaN if its products may be inaccurate.
GC_INLINE f32 square_of(const RowStats& stats) { return stats.square + 0 * stats.least; }

GC_KERNEL(euclidean_split_weights) {
  const bool is_other = GC_BLOCK * 16 >= p.padded_m;
  Index rows[2];
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    const Index row = GC_BLOCK * 16 + own_row(half);
    rows[half] = is_other ? gc_min(row - p.padded_m, p.n - 1) : gc_min(row, p.m - 1);
  }
  const RowStats* lengths = (const RowStats*)p.lengths;
  Totals totals[2];
  f32 scale[2];
  if (is_other)
    split(p, true, totals, scale, [&](int half, Index first, Totals&) {
      Vector<f32, 4> values;
    GC_UNROLL for (int i = 0; i < 4; ++i)
        values.at[i] = first + i < p.k
                           ? p.other[(first + i) * p.other_row + rows[half] * p.other_feature] - p.centres[rows[half]]
                           : 0;
      return values;
    });
  else
    split(p, false, totals, scale, [&](int half, Index first, Totals& totals) {
      Vector<f32, 4> weights;
      f32 sum = 0;
    GC_UNROLL for (int i = 0; i < 4; ++i) {
        const Index other = gc_min(first + i, p.k - 1);
        const f32 distance = p.distance[rows[half] * p.distance_own + other * p.distance_other];
        const f32 given = p.grad[rows[half] * p.grad_own + other * p.grad_other];
        const f32 gradient = first + i < p.k && distance != 0 ? given : 0;
        const f32 length = fabsf(gc_fast_sqrtf(square_of(lengths[p.first_other + other])));
        const f32 weight = distance == 0 ? 0 : gradient / distance;
        weights.at[i] = weight;
        sum += weight;
        totals.size += fabsf(weight);
        totals.weighted_length += fabsf(weight) * length;
        totals.gradient += fabsf(gradient);
        totals.used_length += weight != 0 ? length : 0;
        totals.longest = gc_max_magnitude(totals.longest, length);
      }
      totals.weight += sum;
      return weights;
    });

  if (threadIdx.x >= TEAM || threadIdx.x % 4 != 0) return;
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    const Totals& all = totals[half];
    const Index row = GC_BLOCK * 16 + own_row(half);
    ((RowStats*)p.row_stats)[row] = {(f32)all.weight, 0, 1 / scale[half]};
    if (is_other) continue;
    // The last two terms are for what f16 drops of values that are far below the largest of their row.
    const f32 spread = all.size * sqrtf(square_of(lengths[p.first_own + rows[half]])) + all.weighted_length +
                       0x1p-11f * (all.size * all.longest * sqrtf((f32)p.n) + all.largest * all.used_length);
    const bool in_range = all.gradient == 0 || (can_scale(all.largest) && can_scale(all.gradient));
    p.flagged[row] = !(in_range && spread <= MOST_CANCELLATION * all.gradient);
  }
}
