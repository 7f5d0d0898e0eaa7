version: 1
kernels:
  cpu_pointwise:
    params:
      CHUNK: clamp(prev_pow2(N / (8 * device.units)), 8192, 1048576)
  cpu_pointwise_transposed:
    params:
      ROWS: 64
      COLUMNS: 64
