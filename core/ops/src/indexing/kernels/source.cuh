// A word of what a scatter writes, which is a tensor's or, if it FILLS, a number.
GC_INLINE Word source_word(const Params& p, Index offset) {
#if FILLS
  Vector<Value, sizeof(Word) / sizeof(Value)> values;
  GC_UNROLL for (u32 lane = 0; lane < sizeof(Word) / sizeof(Value); ++lane)
    values.at[lane] = p.value;
  return gc_bit_cast<Word>(values);
#else
  return ((const Word*)p.source)[offset];
#endif
}
