// The epilogue of `cdist_backward`: a centred row times the sum of its weights, less the product.

GC_INLINE void finish(const Params& p, const PairTile& tile, Staging& shared, Dots& dots) {
  GC_FOR_EACH(dots, dot, slot, column) {
    const Index row = gc_min(tile.down + gc_row(slot), p.m - 1), feature = gc_min(tile.across + column, p.n - 1);
    const f32 centred = p.own[row * p.own_row + feature * p.own_feature] - p.centres[feature];
    dot = fmaf(centred, shared.row_stats[gc_row(slot)].square, -dot);
  }
  write_results(p, tile, shared, dots, p.out);
}
