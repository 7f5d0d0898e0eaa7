// A block moves 16 rows of x1 or x2 to their nearest centres, splits them, and finds their terms. Bandwidth bounds it.
//
// With q = a + r and x = b + s for centres a and b, |q - x|² = |q - b|² + |x - a|² - |a - b|² - 2 r·s. So q's term
// against b's rows is |q - b|² - |a - b|² / 2, which is |r|² if b is a.

// A root halves a relative error, and 1e-5 is promised.
constexpr f32 MOST_ERROR = 1.9e-5f;
// Of a square in the table: a run of 16 terms, then 10 additions between threads, and 8 roundings besides.
constexpr f32 TABLE_ERROR = 34 * 0x1p-24f;

struct Totals {
  f64 square;
  f32 largest;
  __device__ void add(Totals other) {
    square += other.square;
    largest = gc_max_magnitude(largest, other.largest);
  }
};

GC_KERNEL(euclidean_split) {
  Index batch = GC_BLOCK;
  const Index first = gc_divide(batch, p.groups) * 16;
  const Points points(p, batch, first);
  int nearest[2] = {};
#if CLUSTERS
  const int count = p.centre_counts[batch];
  Term* const table = (Term*)p.table + (i64)batch * CENTRES * p.table_row;
  f32 least[2] = {Limits<f32>::largest, Limits<f32>::largest};
  _Pragma("unroll 8") for (int centre = 0; centre < (count > 1 ? count : 0); ++centre) {
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      const f32 square = table[centre * p.table_row + first + own_row(half)].square;
      if (square < least[half]) least[half] = square, nearest[half] = centre;
    }
  }
#endif
  Totals totals[2];
  f32 scale[2];
  split(p, first >= p.padded_m, totals, scale, [&](int half, Index feature, Totals& totals) {
    const Vector<f32, 4> centre = gc_load<4>(centre_of(p, batch, nearest[half]) + feature);
    Vector<f32, 4> values = points.load(half, feature);
    f32 square = 0;
    GC_UNROLL for (int i = 0; i < 4; ++i) {
      values.at[i] -= centre.at[i];
      square += values.at[i] * values.at[i];
    }
    totals.square += square;
    return values;
  });

  // The error of 2 r·s is at most |r|² + |s|² times: 1.4e-6 for centring, splitting and the lengths; what the unit
  // loses of a stage's 32 large products; and a rounding for each addition that a stage's sum then passes through.
  const f32 error = 1.4e-6f + DEPTH * GC_UNIT_ROUNDING + p.additions * 0x1p-24f;
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    // The squares of anything else may leave f32's range.
    const f32 largest = totals[half].largest, square = totals[half].square;
    const bool usable = largest == 0 || (largest >= 0x1p-40f && largest <= 0x1p40f);
    const Term own = {square, usable ? error / MOST_ERROR * square : not_a_number()};
    RowStats stats = {own, 1 / scale[half]};
#if CLUSTERS
    stats.centre = nearest[half] * p.table_row;
    for (int centre = own_team() * 4 + threadIdx.x % 4; centre < count && count > 1; centre += TEAMS * 4) {
      Term& term = table[centre * p.table_row + first + own_row(half)];
      const f32 to_row = term.square, shared = table[stats.centre + p.padded_m + p.padded_n + centre].square / 2;
      const bool in_range = to_row >= 0x1p-80f && to_row <= 0x1p100f;
      const f32 least = in_range ? own.least + TABLE_ERROR / MOST_ERROR * (to_row + shared) : not_a_number();
      term = centre == nearest[half] ? own : Term{to_row - shared, least};
    }
#endif
    if (threadIdx.x < TEAM && threadIdx.x % 4 == 0) ((RowStats*)p.row_stats)[GC_BLOCK * 16 + own_row(half)] = stats;
  }
}
