// multinomial without replacement, a block for each row: each weight over an exponential value, for `topk` to rank.
// Philox's multiplications bound it, since each category takes a whole counter.

GC_KERNEL(multinomial_keys) {
  const Weights weights = own_weights(p);
  const Acc largest = largest_weight(p, weights);
  for (Index category = threadIdx.x; category < p.categories; category += THREADS) {
    const Index element = GC_BLOCK * p.categories + category;
    const Vector<u32, 4> words = gc_philox(gc_seed(p.generator), gc_offset(p.generator) + element / 4, 0);
    const Acc weight = weights[category];
    const Acc scaled = weight > 0 && largest > 0 ? gc_max(weight / largest, p.smallest) * Acc(0x1p64f) : 0;
    p.keys[element] = scaled / standard_exponential(words.at[element % 4]);
  }
}
