// exponential: a value from each word. Philox's multiplications and a division bound it.

GC_KERNEL(exponential) {
  draw(p, [&](Vector<u32, 4> words, Index) {
    Vector<T, 4> values;
    GC_UNROLL for (int i = 0; i < 4; ++i)
      values.at[i] = gc_cast<T>(gc_max((Acc)standard_exponential(words.at[i]) * p.scale, p.lowest));
    return values;
  });
}
