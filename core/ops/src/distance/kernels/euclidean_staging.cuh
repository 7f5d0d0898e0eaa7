// What `euclidean_products.cu` shares with its epilogues. Each of those has `locate`, which says where a block's tile
// is and whether it is needed, and `finish`, which is given the dot products.

constexpr int HALF = COLUMNS / 2;
typedef Sums<f32, ROWS, COLUMNS> Dots;

struct Stage {
  SharedTile<f16, ROWS, LINE> x1;
  SharedTile<f16, HALF, LINE> x2[2];
};
struct Staging {
  union {
    Stage stages[STAGES];
    SharedTile<T, ROWS, COLUMNS> results;
    u32 spare[SPARE_BYTES / 4];
  };
  // Of the rows, and then of the columns.
  RowStats row_stats[ROWS + COLUMNS];
};

// Its first row and column.
struct PairTile {
  Index batch, down, across;
};

#ifndef OF_CENTRES
GC_INLINE bool locate(const Params& p, PairTile& tile) {
  tile.batch = GC_BLOCK;
  tile.across = gc_divide(tile.batch, p.across) * COLUMNS;
  tile.down = gc_divide(tile.batch, p.down) * ROWS;
  return true;
}

GC_INLINE void write_results(const Params& p, const PairTile& tile, Staging& shared, const Dots& results, T* matrix) {
  T* const out = matrix + (tile.down * p.out_row + tile.across * p.out_column);
  write_sums<WRITING>(shared.results, results, p.m - tile.down, p.n - tile.across, p.out_column,
                      [&](int line) { return out + line * p.out_row; });
}
#endif
