// How the split rows lie in the workspace: each batch has x1's padded rows and then x2's, in groups of 16.
//
// For each 16 features a group has a fragment of high parts and then one of low parts. A fragment is four words for
// each lane of a warp, already as the tensor cores take them, so it is moved and never rearranged. Lane l has features
// 4 (l % 4) to 4 (l % 4) + 3 of the rows row_of(l, 0) and row_of(l, 1).

typedef Vector<u32, 4> Words;
constexpr int DEPTH = 32, LANES = 32;
// The vectors that a group has for one stage.
constexpr int GROUP_VECTORS = DEPTH / 16 * 2 * LANES;

// The rows are permuted so that a lane's four results in a row of the output are neighbours.
GC_INLINE int row_of(int lane, int half) { return lane / 8 * 4 + 2 * half + lane / 4 % 2; }

// A row's squared length, or NaN if its products may be inaccurate, and the factor that undoes its scaling. A row of
// weights has their sum in place of a length.
struct alignas(8) RowStats {
  f32 square, unscale;
};

GC_INLINE f32 not_a_number() { return gc_bit_cast<f32>(0x7fc00000u); }
