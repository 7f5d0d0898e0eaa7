// randint: a value from three words, so Philox's multiplications bound it.

GC_KERNEL(randint) {
  draw(p, [&](Vector<u32, 4>, Index counter) {
    const Vector<u64, 4> steps = integers_below(p.span, gc_seed(p.generator), gc_offset(p.generator) + counter);
    Vector<T, 4> values;
    GC_UNROLL for (int i = 0; i < 4; ++i)
      values.at[i] = gc_cast<T>((i64)(p.low + steps.at[i]));
    return values;
  });
}
