// What becomes of the products in `cdist`.

// Writes the distances of a warp's HIGH x WGMMA squares of 16 x 16 pairs, and counts those in doubt in each 16 x 64.
template <int HIGH, int WGMMA>
GC_INLINE void finish(const Params& p, const Tile& tile, int warp_down, int warp_across,
                      const f32 (&dots)[HIGH][WGMMA][8]) {
  const int lane = threadIdx.x % LANES;
  T* out = p.out + gc_offsets(p.batch, tile.batch).of[2];
  GC_UNROLL for (int i = 0; i < HIGH; ++i) {
    const int down = warp_down + i * 16;
    const Measure of_row[2] = {measures[down + row_of(lane, 0)], measures[down + row_of(lane, 1)]};
    u32 doubts = 0;
    GC_UNROLL for (int j = 0; j < WGMMA; ++j) {
      const int across = warp_across + j * 16 + lane % 4 * 4;
      const Vector<Measure, 4> of_column = gc_load<4>(measures + ROWS + across);
      GC_UNROLL for (int half = 0; half < 2; ++half) {
        Vector<T, 4> distances;
        GC_UNROLL for (int c = 0; c < 4; ++c) {
          const f32 lengths = of_row[half].square + of_column.at[c].square;
          const f32 square = fmaf(dots[i][j][c / 2 * 4 + half * 2 + c % 2] * of_column.at[c].unscale,
                                  -2 * of_row[half].unscale, lengths);
          const bool trusted = square >= p.trusted_share * lengths;
          if (!trusted) ++doubts;
          distances.at[c] = gc_cast<T>(gc_sqrt_normal(trusted ? square : not_a_number()));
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
      const u32 count = __reduce_add_sync(0xffffffffu, doubts);
      const Index strip = (tile.batch * p.padded_m + tile.down + down) / 16;
      if (lane == 0) p.doubts[strip * (p.padded_n / 64) + (tile.across + across) / 64] = count;
      doubts = 0;
    }
  }
}
