// rand and uniform: a value from each word, as `Interval` defines it. In f32 and f64 fill bandwidth bounds it; in the
// half types, Philox's multiplications do.

template <class A> GC_INLINE A within_bounds(u32 word, A from, A width, A last) {
  if constexpr (sizeof(A) == 8) return gc_min(fma((A)word * A(0x1p-32f), width, from), last);
  else return gc_min(fmaf((A)(word >> 8) * 0x1p-24f, width, from), last);
}

GC_KERNEL(uniform) {
  draw(p, [&](Vector<u32, 4> words, Index) {
    Vector<T, 4> values;
    GC_UNROLL for (int i = 0; i < 4; ++i)
      values.at[i] = gc_cast<T>(within_bounds(words.at[i], p.from, p.width, p.last));
    return values;
  });
}
