// cdist by pairs, for when one side has too few rows to fill a tile. LANES neighbouring threads share a pair
// and stride through its features straight from global memory, so memory bandwidth bounds it.

// Gives each of a pair's lanes the result of them all. There are few warps, so they are merged one by one.
template <class Merge> GC_INLINE Acc merge_pair(Acc value, Merge merge) {
  value = reduce_lanes<(LANES < GC_WARP ? LANES : GC_WARP)>(value, merge);
  if constexpr (LANES > GC_WARP) {
    const Acc* of_warp = exchange<GC_WARP>(value) + threadIdx.x / LANES * (LANES / GC_WARP);
    value = of_warp[0];
    GC_UNROLL for (int warp = 1; warp < LANES / GC_WARP; ++warp)
      value = merge(value, of_warp[warp]);
  }
  return value;
}

// Folds add(sum, difference) over a pair's features. With MAX, the lanes hold maxima rather than sums.
template <bool MAX, class Add> GC_INLINE Acc sweep(const Params& p, const Rows& rows, Add add) {
  constexpr int STRIDE = LANES * VEC;
  Acc run = 0, total = 0;
  for (Index start = threadIdx.x % LANES * VEC; start < rows.features; start += LANES * RUN) {
    const Index end = gc_min<Index>(start + LANES * RUN, rows.features);
    _Pragma("unroll 4") for (Index k = start; k < end; k += STRIDE) {
      Vector<T, VEC> a = gc_load<VEC>(rows.x1 + (VEC > 1 ? k : k * p.x1_feature));
      Vector<T, VEC> b = gc_load<VEC>(rows.x2 + (VEC > 1 ? k : k * p.x2_feature));
      GC_UNROLL for (int i = 0; i < VEC; ++i)
        run = add(run, gc_cast<Acc>(a.at[i]) - gc_cast<Acc>(b.at[i]));
    }
    if (!MAX) fold(total, run);
  }
  return merge_pair(total + run, [](Acc a, Acc b) { return MAX ? gc_max_magnitude(a, b) : a + b; });
}

GC_KERNEL(cdist_pairs) {
  // Threads past the last pair repeat it, so that every thread reaches every barrier.
  const Index pair = GC_BLOCK * (THREADS / LANES) + (Index)threadIdx.x / LANES;
  const Rows rows = locate(p, gc_min(pair, p.count - 1), 1);

  const Acc sum = sweep<NORM == LARGEST>(p, rows, [&](Acc run, Acc d) { return add_power(run, d, p.power); });
  Acc distance = root(sum, p.inverse_power);
  const bool out_of_range = is_out_of_range(p, sum);
  if (NORM != LARGEST && NORM != COUNT && gc_block_any(out_of_range)) {
    const Acc largest = sweep<true>(p, rows, [](Acc run, Acc d) { return gc_max_magnitude(run, gc_abs(d)); });
    if (out_of_range) distance = largest;
    const bool needs_scaling = out_of_range && !is_zero_or_not_finite(largest);
    if (gc_block_any(needs_scaling)) {
      const Acc scaled =
          sweep<false>(p, rows, [&](Acc run, Acc d) { return add_scaled_power(run, d, largest, p.power); });
      if (needs_scaling) distance = largest * root(scaled, p.inverse_power);
    }
  }
  if (pair < p.count && threadIdx.x % LANES == 0) *rows.out = gc_cast<Out>(distance);
}
