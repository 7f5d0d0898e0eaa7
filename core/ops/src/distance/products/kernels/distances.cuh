// The epilogue of `cdist`, from dot products to distances. A pair that may be inaccurate is flagged with NaN.

typedef Sums<f32, ROWS, COLUMNS> Dots;

// `term(row, column)` is the sum of a pair's two terms. It counts the flagged pairs in each strip of 16 x 64.
template <class Terms> GC_INLINE void to_distances(const Params& p, const PairTile& tile, Dots& dots, Terms term) {
  u32 flagged = 0;
  GC_FOR_EACH(dots, dot, slot, column) {
    const Term both = term(gc_row(slot), column);
    const f32 square = fmaf(dot, -2, both.square);
    const bool is_accurate = square >= both.least;
    if (!is_accurate) ++flagged;
    dot = gc_sqrt_normal(is_accurate ? square : not_a_number());
    if (gc_block % 4 == 3 && gc_value == GC_VALUES - 1) {
      const u32 count = warp_reduce<true>(flagged, 1, GC_WARP, [](u32 a, u32 b) { return a + b; });
      const Index strip = (tile.batch * p.padded_m + tile.down + gc_slab_start(gc_slab)) / 16;
      if (gc_lane() == 0) p.flagged[strip * (p.padded_n / 64) + tile.across / 64 + gc_block / 4] = count;
      flagged = 0;
    }
  }
}

GC_INLINE Term operator+(Term a, Term b) { return {a.square + b.square, a.least + b.least}; }

// Turns the products into results, and gives their matrix.
GC_INLINE T* epilogue(const Params& p, const PairTile& tile, Dots& dots) {
  const RowStats *const rows = tile.row_stats, *const columns = rows + ROWS;
#if CLUSTERS
  const Term* const table = (const Term*)p.table + (i64)tile.batch * CENTRES * p.table_row;
  const Term *const of_rows = table + tile.down, *const of_columns = table + (p.padded_m + tile.across);
  if (p.centre_counts[tile.batch] > 1)
    to_distances(p, tile, dots, [&](int row, int column) {
      return of_rows[columns[column].centre + row] + of_columns[rows[row].centre + column];
    });
  else
#endif
    to_distances(p, tile, dots, [&](int row, int column) { return rows[row].own + columns[column].own; });
  return p.out + gc_offsets(p.batch, tile.batch).of[2];
}
