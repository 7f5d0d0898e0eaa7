// How the split rows lie in the workspace: each batch has x1's padded rows and then x2's, in groups of 128. Where
// clusters are sought, each side's last group is their centres.
//
// For each 32 features a group has a line for each row. A line of x1 has the low parts and then the high ones, and a
// line of x2 has them in the other order, so that the product of two lines is the sum of the small terms.

constexpr int DEPTH = 32, LINE = 2 * DEPTH, GROUP = 128;

GC_INLINE f16* line_of(const Params& p, u64 line, Index step) {
  return (f16*)p.split + ((line / GROUP * p.steps + step) * GROUP + line % GROUP) * LINE;
}

struct alignas(16) RowStats {
  // The squared length about its centre; a row of weights has their sum. A pair's squared distance is accurate if it is
  // at least the sum of both rows' `least`, which is NaN if none is.
  f32 square, least;
  // The factor that undoes its scaling.
  f32 unscale;
  i32 centre;
  // For a pair with two centres, the least is more by the product of the sums of these.
  f32 reach, centre_length;
};

GC_INLINE f32 not_a_number() { return gc_bit_cast<f32>(0x7fc00000u); }

// Which of a few stretches of 16 features stand for all of them, where only speed depends on the answer.
constexpr int SAMPLED_PARTS = 4;
GC_INLINE Index sampled_part(const Params& p, int i) { return (p.k + 15) / 16 * i / SAMPLED_PARTS; }

GC_INLINE f32* centre_of(const Params& p, Index batch, int centre) {
  return p.centres + ((i64)batch * CENTRES + centre) * (p.steps * DEPTH);
}
