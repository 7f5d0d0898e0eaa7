// The loss. A thread loads ITEMS targets and then their scores, so the latency of those two loads bounds it.
// If several blocks share a sum, each leaves its part, and a second launch of one block merges them in a fixed order.

struct Sums {
  Sum loss, weight;
};

GC_INLINE Sums sum_rows(const Params& p) {
  Sums sums = {};
  for (Index first = GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x; first < p.rows;
       first += p.blocks * (THREADS * ITEMS)) {
    i64 targets[ITEMS];
    Index classes[ITEMS];
    Sum scores[ITEMS], weights[ITEMS];
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      targets[item] = first + item * THREADS < p.rows ? load_target(p, first + item * THREADS) : p.ignored;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      classes[item] = class_of(p, targets[item]);
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      // An ignored row loads the first score, as a branch between the loads would make each wait for the last.
      const Index chosen = gc_max<Index>(classes[item], 0), row = classes[item] < 0 ? 0 : first + item * THREADS;
      scores[item] = gc_cast<Sum>(p.input[row * p.row_stride + chosen * p.class_stride]);
      weights[item] = weight_of(p, chosen);
    }
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Index row = first + item * THREADS;
      const Sum loss = classes[item] < 0 ? 0 : -scores[item] * weights[item];
      if (p.reduction == NONE && row < p.rows) p.out[row * p.out_stride] = gc_cast<T>(loss);
      sums.loss += loss;
      sums.weight += classes[item] < 0 ? 0 : weights[item];
    }
  }
  return sums;
}

GC_KERNEL(nll_loss_forward) {
  Sums sums = p.is_merge ? Sums{} : sum_rows(p);
  if (p.reduction == NONE) {
    if (GC_BLOCK == 0 && threadIdx.x == 0) *p.total = T{};
    return;
  }
  for (Index block = threadIdx.x; p.is_merge && block < p.blocks; block += THREADS) {
    sums.loss += p.partial[2 * block];
    sums.weight += p.partial[2 * block + 1];
  }
  sums = reduce_lanes<THREADS>(sums, [](Sums a, Sums b) { return Sums{a.loss + b.loss, a.weight + b.weight}; });
  if (threadIdx.x != 0) return;
  if (p.blocks > 1 && !p.is_merge) {
    p.partial[2 * GC_BLOCK] = sums.loss;
    p.partial[2 * GC_BLOCK + 1] = sums.weight;
    return;
  }
  *p.out = gc_cast<T>(p.reduction == MEAN ? sums.loss / sums.weight : sums.loss);
  *p.total = gc_cast<T>(sums.weight);
}
