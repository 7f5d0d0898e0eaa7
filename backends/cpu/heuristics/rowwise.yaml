version: 1
kernels:
  cpu_rowwise:
    params:
      CHUNK: clamp(prev_pow2(max(N / (8 * device.units), 1)), 8192, 1048576)
  cpu_rowwise_across:
    params:
      # Enough rows to use whole cache lines, as long as their copies stay in cache.
      ROWS: clamp(262144 / next_pow2(max(N, 1)), 1, 32)
  cpu_rowwise_affine:
    params:
      FEATURES: clamp(prev_pow2(max(M / device.units, 1)), 64, 1024)
