// Merges the distances over each split of the features: the p-norm of p-norms is the p-norm of the whole.
// A thread takes a pair. The partial results are small and still in cache, so latency bounds it.

GC_KERNEL(cdist_combine) {
  const Index pair = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (pair >= p.count) return;
  const Acc* parts = p.partials + pair;
  constexpr bool PLAIN_SUM = NORM == COUNT || NORM == ONE;

  Acc largest = 0, run = 0, total = 0;
  if constexpr (!PLAIN_SUM) {
    _Pragma("unroll 8") for (Index i = 0; i < p.splits; ++i) largest =
        gc_max_magnitude(largest, gc_abs(parts[i * p.count]));
  }
  Acc distance = largest;
  if (PLAIN_SUM || (NORM != LARGEST && !is_zero_or_not_finite(largest))) {
    _Pragma("unroll 8") for (Index i = 0; i < p.splits; ++i) {
      run = PLAIN_SUM ? run + parts[i * p.count] : add_scaled_power(run, parts[i * p.count], largest, p.power);
      fold_keeping_infinity(total, run);
    }
    distance = PLAIN_SUM ? total + run : largest * root(total + run, p.inverse_power);
  }
  p.out[gc_offsets(p.out_walk, pair).of[0]] = gc_cast<T>(distance);
}
