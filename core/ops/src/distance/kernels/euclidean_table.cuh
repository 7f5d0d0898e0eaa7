// The epilogue of the products of each row with the centres, which makes the table of terms.
//
// With q = a + r and x = b + s for centres a and b, |q - x|² is -2 r·s plus a term for each row. That of q, against any
// row of b's, is |r|² + 2 r·(a - b) + |a - b|² / 2.

static_assert(ROWS == CENTRES && COLUMNS == CENTRES, "");

GC_INLINE bool locate(const Params& p, PairTile& tile) {
  tile.batch = GC_BLOCK;
  const Index row = gc_divide(tile.batch, p.tiles) * ROWS, rows = p.padded_m - GROUP;
  tile.down = gc_min(row, rows);
  tile.across = row < rows ? p.padded_n - GROUP : row - rows;
  return p.centre_counts[tile.batch] > 1;
}

GC_INLINE void finish(const Params& p, const PairTile& tile, Staging& shared, Dots& dots) {
  gc_store_sums(shared.results, dots);
  __syncthreads();
  const bool is_x2 = tile.down == p.padded_m - GROUP;
  const int row = threadIdx.x % ROWS, count = p.centre_counts[tile.batch];
  const auto product = [&](int centre) {
    return is_x2 ? *shared.results.at(centre, row) : *shared.results.at(row, centre);
  };
  const RowStats stats = shared.row_stats[is_x2 ? ROWS + row : row];
  const f32* const gaps = p.gaps + (tile.batch * CENTRES + stats.centre) * CENTRES;
  f32* const terms =
      p.table + ((i64)tile.batch * CENTRES * p.table_row + (is_x2 ? p.padded_m + tile.across : tile.down) + row);
  _Pragma("unroll 8") for (int centre = threadIdx.x / ROWS; centre < count; centre += THREADS / ROWS)
      terms[(i64)centre * p.table_row] =
          fmaf(2, product(stats.centre) - product(centre), stats.square + gaps[centre] / 2);
}
