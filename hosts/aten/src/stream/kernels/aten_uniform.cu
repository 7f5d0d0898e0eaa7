// PyTorch's uniform values. The bounds and their difference are rounded to T, and a value that rounds to the upper
// bound becomes the lower. In f32 fill bandwidth bounds it; in the half types, Philox's multiplications do.

GC_KERNEL(aten_uniform) {
  const f32 from = gc_cast<f32>(p.from), to = gc_cast<f32>(p.to), width = gc_cast<f32>(gc_cast<T>(to - from));
  aten_draw(p, [&](Vector<u32, 4> words) {
    Vector<T, 4> values;
    GC_UNROLL for (int lane = 0; lane < 4; ++lane) {
      const T value = gc_cast<T>(fmaf(to_uniform(words.at[lane]), width, from));
      values.at[lane] = gc_cast<f32>(value) == to ? p.from : value;
    }
    return values;
  });
}
