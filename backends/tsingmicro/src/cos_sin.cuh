// The cosine and sine of turns / 2^32 of a full turn, within 1e-6, with no library call. The top bits give the
// nearest quarter turn exactly, which leaves an angle within pi / 4, where short polynomials are enough.

GC_INLINE void cos_sin(u32 turns, f32& cosine, f32& sine) {
  const u32 quarter = (turns + (1u << 29)) >> 30;
  const f32 x = (f32)(i32)(turns - (quarter << 30)) * (6.2831853f * 0x1p-32f), square = x * x;
  const f32 c = 1 + square * (-1.f / 2 + square * (1.f / 24 + square * (-1.f / 720 + square * (1.f / 40320))));
  const f32 s = x + x * square * (-1.f / 6 + square * (1.f / 120 + square * (-1.f / 5040 + square * (1.f / 362880))));
  cosine = quarter == 0 ? c : quarter == 1 ? -s : quarter == 2 ? -c : s;
  sine = quarter == 0 ? s : quarter == 1 ? c : quarter == 2 ? -s : -c;
}
