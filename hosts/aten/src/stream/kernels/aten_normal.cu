// PyTorch's normal values. Every rounding is PyTorch's, so the exact logarithm and square root bound it.

GC_KERNEL(aten_normal) {
  constexpr f32 ANGLE_STEP = STEP * 6.2831855f;
  aten_draw(p, [&](Vector<u32, 4> words) {
    Vector<T, 4> values;
    GC_UNROLL for (int lane = 0; lane < 4; lane += 2) {
      const f32 radius = gc_sqrt_normal(-2 * logf(to_uniform(words.at[lane])));
      const f32 angle = fmaf((f32)words.at[lane + 1], ANGLE_STEP, ANGLE_STEP / 2);
      values.at[lane] = gc_cast<T>(fmaf(gc_fast_sinf(angle) * radius, p.std, p.mean));
      values.at[lane + 1] = gc_cast<T>(fmaf(gc_fast_cosf(angle) * radius, p.std, p.mean));
    }
    return values;
  });
}
