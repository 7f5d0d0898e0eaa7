// A row of `multinomial`'s weights, which one block shares.

struct Weights {
  const T* first;
  Index stride;

  __device__ __forceinline__ Acc operator[](Index category) const { return gc_cast<Acc>(first[category * stride]); }

  // Those of GROUP neighbouring categories, and zeros past the last.
  __device__ __forceinline__ Vector<Acc, GROUP> group(const Params& p, Index number) const {
    if (p.takes_vectors && (number + 1) * GROUP <= p.categories)
      return gc_unpack<Acc, T, GROUP>(gc_hold<GROUP>(first + number * GROUP));
    Vector<Acc, GROUP> weights;
    GC_UNROLL for (int i = 0; i < GROUP; ++i)
      weights.at[i] = number * GROUP + i < p.categories ? (*this)[number * GROUP + i] : 0;
    return weights;
  }
};

GC_INLINE Weights own_weights(const Params& p) { return {p.input + GC_BLOCK * p.input_row, p.input_category}; }

// 0 if the row is invalid, which fails the call. Every thread of the block must call it.
GC_INLINE Acc largest_weight(const Params& p, Weights weights) {
  Acc largest = 0;
  bool is_invalid = false;
  for (Index group = threadIdx.x; group < p.groups; group += THREADS) {
    for (const Acc weight : weights.group(p, group).at) {
      is_invalid |= !(weight >= 0 && weight <= Limits<Acc>::largest);
      largest = gc_max(largest, weight);
    }
  }
  largest = reduce_lanes<THREADS>(largest, [](Acc a, Acc b) { return gc_max(a, b); });
  if (!gc_block_any(is_invalid) && largest > 0) return largest;
  if (threadIdx.x == 0) report_probability(p.fault, 0, GC_BLOCK);
  return 0;
}
