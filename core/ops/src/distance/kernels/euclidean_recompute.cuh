// The prologue of `cdist_tiles` when it recomputes flagged pairs. It says whether the products have marked this tile.

GC_INLINE bool is_marked(const Params& p) {
  constexpr int SIDE = TILE / 64;
  // A unit may hold only one block, so each prefetches the marks of one that will run later.
  const i64 ahead = ((i64)GC_BLOCK + p.across.value + 512) * (SIDE * SIDE);
  if (threadIdx.x == 0 && ahead < p.marks_count) gc_prefetch(p.marks + ahead);
  Index batch = GC_BLOCK;
  const Index across = gc_divide(batch, p.across) * SIDE, down = gc_divide(batch, p.down) * SIDE;
  i32 marks = 0;
  GC_UNROLL for (int i = 0; i < SIDE * SIDE; ++i)
    marks |= p.marks[(batch * p.marks_down + down + i / SIDE) * p.marks_across + across + i % SIDE];
  if (marks == 0) return false;

  // A tile ends by reading the distances that it keeps.
  constexpr int IN_LINE = 128 / sizeof(Out), LINES = TILE / IN_LINE;
  const Rows rows = locate(p, GC_BLOCK, TILE);
  for (int line = threadIdx.x; line < TILE * LINES; line += THREADS) {
    const Index row = line / LINES, column = line % LINES * IN_LINE;
    if (row < rows.down && column < rows.across) gc_prefetch(rows.out + (row * p.out_row + column * p.out_column));
  }
  return true;
}
