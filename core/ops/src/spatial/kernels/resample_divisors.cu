// The sum of each antialiased window's weights, a thread for each position of each axis. A gradient would otherwise add
// them up again at every place. Latency bounds it.

GC_KERNEL(resample_divisors) {
  const Index number = GC_BLOCK * THREADS + (Index)threadIdx.x;
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim) {
    const auto& axis = p.axes[dim];
    if (number < axis.first_divisor || number >= axis.first_divisor + axis.output) continue;
    const Window window = window_of(p, axis, number - axis.first_divisor);
    Acc total = 0;
    for (Index tap = window.first; tap < window.end; ++tap) total += weight_of(axis, window, tap);
    p.divisors[number] = total == 0 ? 1 : total;
  }
}
