// The epilogue of `cdist_backward`: a centred row times the sum of its weights, less the product.

template <int TILES_DOWN, int TILES_ACROSS>
GC_INLINE void epilogue(const Params& p, const PairTile& tile, const f32 (&dots)[TILES_DOWN][TILES_ACROSS][8]) {
  const int lane = threadIdx.x % LANES;
  GC_UNROLL for (int j = 0; j < TILES_ACROSS; ++j) {
    const int across = j * 16 + lane % 4 * 4;
    const Index column = tile.across + across;
    if (column >= p.n) continue;
    const Vector<RowStats, 4> of_column = gc_load<4>(tile.row_stats + ROWS + across);
    const Vector<f32, 4> centre = gc_load<4>(p.centre + column);
    // All of the loads come first, since a store might alias them.
    Vector<f32, 4> own[2 * TILES_DOWN];
    GC_UNROLL for (int i = 0; i < 2 * TILES_DOWN; ++i) {
      const f32* from = p.own + gc_min(tile.down + gc_slab_start(i / 2) + row_of(lane, i % 2), p.m - 1) * p.own_row;
      if (VECTORIZED) own[i] = gc_load<4>(from + column);
      else GC_UNROLL
        for (int c = 0; c < 4; ++c) own[i].at[c] = from[gc_min(column + c, p.n - 1) * p.own_feature];
    }
    GC_UNROLL for (int i = 0; i < 2 * TILES_DOWN; ++i) {
      const int down = gc_slab_start(i / 2) + row_of(lane, i % 2);
      if (tile.down + down >= p.m) continue;
      const RowStats weights = tile.row_stats[down];
      GC_UNROLL for (int c = 0; c < 4; ++c) {
        const f32 product = dots[i / 2][j][c / 2 * 4 + i % 2 * 2 + c % 2] * of_column.at[c].unscale * weights.unscale;
        own[i].at[c] = fmaf(own[i].at[c] - centre.at[c], weights.square, -product);
      }
      f32* to = p.out + (tile.down + down) * p.out_row;
      if (VECTORIZED) gc_store(to + column, own[i]);
      else GC_UNROLL
        for (int c = 0; c < 4; ++c)
          if (column + c < p.n) to[(column + c) * p.out_column] = own[i].at[c];
    }
  }
}
