// bernoulli: whether the value of `rand` is below the probability. Philox's multiplications bound it.

GC_KERNEL(bernoulli) {
  draw(p, [&](Vector<u32, 4> words, Index counter) {
    Vector<T, 4> values;
    GC_UNROLL for (int i = 0; i < 4; ++i) {
      const Index position = gc_min(4 * counter + i, p.count - 1);
      const f32 probability = gc_cast<f32>(probability_at(position));
      if (!(probability >= 0 && probability <= 1)) report_probability(p.fault, 1, position);
      values.at[i] = gc_cast<T>((i32)((f32)(words.at[i] >> 8) * 0x1p-24f < probability));
    }
    return values;
  });
}
