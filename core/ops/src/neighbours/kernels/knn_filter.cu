// Bounds every pair's score by one product of f16 rows. The matrix units and the epilogue bound it together.
//
// With a GROUP, it takes a sample of the points, and writes the least upper bound in each group of that many. The k-th
// of those is then at least a query's k-th score. With none, it writes a bit for each pair: whether its lower bound is
// within that.

// One from each stretch of `every` points, at a place that no period in them can match. A group's are far apart, since
// a query's neighbours may lie together.
GC_INLINE Index point_at(const Params& p, Index column) {
  constexpr int SIZE = GROUP > 0 ? GROUP : 1;
  column = gc_min(column, p.columns - 1);
  const u32 stretch = column % SIZE * (p.columns / SIZE) + column / SIZE;
  return GROUP == 0 ? column : stretch * p.every + gc_mulhi(stretch * stretch * 0x9e3779b9u, p.every);
}

GC_RESIDENT_KERNEL(knn_filter, RESIDENT) {
  GC_SHARED(Staging, shared);
  Index batch = GC_BLOCK;
  const Index down = gc_divide(batch, p.down) * ROWS, across = gc_divide(batch, p.across) * COLUMNS;
  const Index first_row = batch * p.query_count + down, rows = p.query_count - down, columns = p.columns - across;
  const f16* const queries = p.rounded_queries + first_row * p.padded_features;
  const f16* const points = p.rounded_points + batch * p.point_count * p.padded_features;

  // These arrive while it multiplies.
  RowStats own_columns[(COLUMNS + THREADS - 1) / THREADS], own_rows[Results::SLOTS];
  f32 limits[Results::SLOTS];
  GC_UNROLL for (int i = 0; i * THREADS < COLUMNS; ++i)
    own_columns[i] =
        ((const RowStats*)p.point_stats)[batch * p.point_count + point_at(p, across + i * THREADS + threadIdx.x)];
  GC_UNROLL for (int slot = 0; slot < Results::SLOTS; ++slot) {
    const Index row = first_row + gc_min<Index>(gc_row(slot), rows - 1);
    own_rows[slot] = ((const RowStats*)p.query_stats)[row];
    limits[slot] = GROUP == 0 && p.is_bounded ? p.least_bounds[row * p.k + p.k - 1] : infinity();
  }

  Results dots;
  multiply_tiles(dots, shared, (p.padded_features + DEPTH - 1) / DEPTH, [&](Stage& stage, Index step) {
    const Index first = step * DEPTH, length = p.padded_features - first;
    fetch_tile(stage.left, rows, length, [&](int line) { return queries + (line * p.padded_features + first); });
    fetch_tile(stage.right, columns, length, [&](int line) {
      return points + ((GROUP == 0 ? across + line : point_at(p, across + line)) * p.padded_features + first);
    });
  });

  // A product's error: the rounding of both rows to f16, and the unit's of each term. A query's factor is negative.
  constexpr f32 SIDE = GROUP == 0 ? 1 : -1;
  const f32 error = SIDE * SCALED_LENGTH * SCALED_LENGTH * (0x1p-10f + 2 * ROUNDING + p.features * GC_UNIT_ROUNDING);
  RowStats* const of_column = (RowStats*)&shared;
  GC_UNROLL for (int i = 0; i * THREADS < COLUMNS; ++i)
    if (i * THREADS + threadIdx.x < COLUMNS)
      of_column[i * THREADS + threadIdx.x] = {own_columns[i].factor, own_columns[i].offset * (1 - SIDE * ROUNDING)};
  __syncthreads();

  constexpr int WORDS = COLUMNS / 32;
  Vector<u32, WORDS> masks[Results::SLOTS] = {};
  f32 least[Results::SLOTS][WORDS];
  GC_UNROLL for (int i = 0; i < Results::SLOTS * WORDS; ++i)
    least[i / WORDS][i % WORDS] = infinity();
  GC_FOR_EACH(dots, dot, slot, column) {
    const RowStats point = of_column[column];
    const f32 bound = fmaf(fmaf(dot, point.factor, error * point.factor), own_rows[slot].factor, point.offset);
    // A NaN rules nothing out.
    if (GROUP == 0 && !(bound > limits[slot] + own_rows[slot].offset))
      masks[slot].at[gc_block / 2] |= 1u << (gc_block % 2 * 16 + gc_column_of(gc_value));
    if (GROUP == 1 && gc_row(slot) < rows && column < columns)
      p.bounds[(first_row + gc_row(slot)) * p.columns + across + column] = bound;
    least[slot][gc_block / 2] = fminf(least[slot][gc_block / 2], bound);
  }
  GC_UNROLL for (int slot = 0; slot < Results::SLOTS && GROUP != 1; ++slot) {
    const Index row = first_row + gc_row(slot);
    const bool writes = gc_row(slot) < rows && (gc_lane() & Fragments::ROW_LANES) == 0;
    GC_UNROLL for (int word = 0; word < WORDS; ++word) {
      if (GROUP == 0) {
        masks[slot].at[word] = gc_reduce_row(masks[slot].at[word], [](u32 a, u32 b) { return a | b; });
      } else {
        const f32 bound = gc_reduce_row(least[slot][word], [](f32 a, f32 b) { return fminf(a, b); });
        if (writes && word * 32 < columns) p.bounds[row * (p.columns / 32) + across / 32 + word] = bound;
      }
    }
    if (GROUP == 0 && writes) gc_store((u32*)p.masks + (row * p.mask_words + across / 32), masks[slot]);
  }
}
