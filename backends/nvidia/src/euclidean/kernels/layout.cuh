// How the split rows lie in the workspace: each batch has x1's padded rows and then x2's, in groups of 128.
//
// For each 32 features a group has a line for each row. A line of x1 has the low parts and then the high ones, and a
// line of x2 has them in the other order, so that the product of two lines is the sum of the small terms.

constexpr int DEPTH = 32, LINE = 2 * DEPTH, GROUP = 128, LANES = 32;

GC_INLINE f16* line_of(const Params& p, u64 line, Index step) {
  return (f16*)p.split + ((line / GROUP * p.steps + step) * GROUP + line % GROUP) * LINE;
}

// Of 16 rows, the one at line lane / 4 + 8 half. They are permuted so that a lane's four results in a row are
// neighbours.
GC_INLINE int row_of(int lane, int half) { return lane / 8 * 4 + 2 * half + lane / 4 % 2; }

// A row's squared length, or NaN if its products may be inaccurate, and the factor that undoes its scaling. A row of
// weights has their sum in place of a length.
struct alignas(8) RowStats {
  f32 square, unscale;
};

GC_INLINE f32 not_a_number() { return gc_bit_cast<f32>(0x7fc00000u); }

// A block's pairs. It has the stats of its rows and then of its columns.
struct PairTile {
  Index batch, down, across;
  const RowStats* row_stats;
};
