// Finishes an attention whose keys were split. A thread takes one element of the output, and weighs each split's by its
// share of the total, in order. They are few and still in cache, so latency bounds it.

constexpr int IN_FLIGHT = 16;

GC_KERNEL(attention_merge) {
  const Index position = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (position >= p.count * p.value_size.value) return;
  Index query = position;
  const Index column = gc_divide(query, p.value_size);
  const Acc* const split_stats = p.split_stats + 2 * query;
  Acc largest = gc_bit_cast<f32>(0xff800000u), total = 0, sum = 0;
  for (Index first = 0; first < p.splits; first += IN_FLIGHT) {
    Vector<Acc, 2> stats[IN_FLIGHT];
    Acc partials[IN_FLIGHT];
    const Acc before = largest;
    GC_UNROLL for (int i = 0; i < IN_FLIGHT; ++i) {
      const Index split = gc_min(first + i, p.splits - 1);
      stats[i] = gc_load<2>(split_stats + split * 2 * p.count);
      partials[i] = p.partials[split * p.count * p.value_size.value + position];
    }
    GC_UNROLL for (int i = 0; i < IN_FLIGHT; ++i)
      if (stats[i].at[1] != 0) largest = gc_max(largest, stats[i].at[0]);
    const Acc shrink = total == 0 ? 0 : gc_fast_exp(before - largest);
    total *= shrink;
    sum *= shrink;
    GC_UNROLL for (int i = 0; i < IN_FLIGHT; ++i) {
      if (first + i >= p.splits || stats[i].at[1] == 0) continue;
      const Acc share = gc_fast_exp(stats[i].at[0] - largest) * stats[i].at[1];
      total += share;
      sum += share * partials[i];
    }
  }
  Index batch = query;
  const Index row = gc_divide(batch, p.queries), head = gc_divide(batch, p.heads);
  p.out[batch * p.out_batch + head * p.out_head + row * p.out_row + column * p.out_column] =
      gc_cast<T>(total == 0 ? 0 : sum / total);
  if (column > 0) return;
  Acc* const stats = p.stats + (batch * p.stats_batch + head * p.stats_head + row * p.stats_row);
  stats[0] = total > 0 ? largest : total;
  stats[p.stats_column] = total;
}
