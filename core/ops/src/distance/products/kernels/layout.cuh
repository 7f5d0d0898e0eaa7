// How the split rows lie in the workspace: each batch has x1's padded rows and then x2's, in groups of 128.
//
// For each 32 features a group has a line for each row. A line of x1 has the low parts and then the high ones, and a
// line of x2 has them in the other order, so that the product of two lines is the sum of the small terms.

constexpr int DEPTH = 32, LINE = 2 * DEPTH, GROUP = 128;

GC_INLINE f16* line_of(const Params& p, u64 line, Index step) {
  return (f16*)p.split + ((line / GROUP * p.steps + step) * GROUP + line % GROUP) * LINE;
}

// What one row adds to a squared distance, and to the least one that is accurate. That is NaN if none is.
struct alignas(8) Term {
  f32 square, least;
};

// `own` is the row's term against rows that share its centre; a row of weights has their sum in place of a square.
// `centre` is where that centre's terms start in the table.
struct alignas(16) RowStats {
  Term own;
  f32 unscale;
  u32 centre;
};

GC_INLINE f32 not_a_number() { return gc_bit_cast<f32>(0x7fc00000u); }

// A block's pairs. It has the stats of its rows and then of its columns.
struct PairTile {
  Index batch, down, across;
  const RowStats* row_stats;
};
