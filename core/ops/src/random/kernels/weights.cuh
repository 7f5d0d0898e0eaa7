// A row of `multinomial`'s weights, which one block shares.

struct Weights {
  const T* first;
  Index stride;

  __device__ __forceinline__ Acc operator[](Index category) const { return gc_cast<Acc>(first[category * stride]); }
};

GC_INLINE Weights own_weights(const Params& p) { return {p.input + GC_BLOCK * p.input_row, p.input_category}; }

// 0 if the row is invalid, which fails the call. Every thread of the block must call it.
GC_INLINE Acc largest_weight(const Params& p, Weights weights) {
  Acc largest = 0;
  bool is_invalid = false;
  for (Index category = threadIdx.x; category < p.categories; category += THREADS) {
    const Acc weight = weights[category];
    is_invalid |= !(weight >= 0 && weight <= Limits<Acc>::largest);
    largest = gc_max(largest, weight);
  }
  largest = reduce_lanes<THREADS>(largest, [](Acc a, Acc b) { return gc_max(a, b); });
  if (!gc_block_any(is_invalid) && largest > 0) return largest;
  if (threadIdx.x == 0) report_probability(p.fault, 0, GC_BLOCK);
  return 0;
}
