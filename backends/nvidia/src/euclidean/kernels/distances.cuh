// The epilogue of `cdist`, from dot products to distances. A pair that may be inaccurate is flagged with NaN.

// Writes a warp's tiles of 16 x 16 distances, and counts the flagged pairs in each strip of 16 x 64.
template <int TILES_DOWN, int TILES_ACROSS>
GC_INLINE void epilogue(const Params& p, const PairTile& tile, const f32 (&dots)[TILES_DOWN][TILES_ACROSS][8]) {
  const int lane = threadIdx.x % LANES;
  T* out = p.out + gc_offsets(p.batch, tile.batch).of[2];
  GC_UNROLL for (int i = 0; i < TILES_DOWN; ++i) {
    const int down = gc_slab_start(i);
    const RowStats of_row[2] = {tile.row_stats[down + row_of(lane, 0)], tile.row_stats[down + row_of(lane, 1)]};
    u32 flagged = 0;
    GC_UNROLL for (int j = 0; j < TILES_ACROSS; ++j) {
      const int across = j * 16 + lane % 4 * 4;
      const Vector<RowStats, 4> of_column = gc_load<4>(tile.row_stats + ROWS + across);
      GC_UNROLL for (int half = 0; half < 2; ++half) {
        Vector<T, 4> distances;
        GC_UNROLL for (int c = 0; c < 4; ++c) {
          const f32 lengths = of_row[half].square + of_column.at[c].square;
          const f32 square = fmaf(dots[i][j][c / 2 * 4 + half * 2 + c % 2] * of_column.at[c].unscale,
                                  -2 * of_row[half].unscale, lengths);
          const bool is_accurate = square >= p.min_share * lengths;
          if (!is_accurate) ++flagged;
          distances.at[c] = gc_cast<T>(gc_sqrt_normal(is_accurate ? square : not_a_number()));
        }
        const Index row = tile.down + down + row_of(lane, half), column = tile.across + across;
        if (row >= p.m || column >= p.n) continue;
        if (VECTORIZED) {
          gc_store(out + (row * p.out_row + column), distances);
        } else {
          GC_UNROLL for (int c = 0; c < 4; ++c)
            if (column + c < p.n) out[row * p.out_row + (column + c) * p.out_column] = distances.at[c];
        }
      }
      if (j % 4 != 3) continue;
      const u32 count = __reduce_add_sync(0xffffffffu, flagged);
      const Index strip = (tile.batch * p.padded_m + tile.down + down) / 16;
      if (lane == 0) p.flagged[strip * (p.padded_n / 64) + (tile.across + across) / 64] = count;
      flagged = 0;
    }
  }
}
