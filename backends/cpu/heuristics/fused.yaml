version: 1
kernels:
  cpu_halves:
    params:
      CHUNK: clamp(prev_pow2(max(N / (8 * device.units), 1)), 4096, 1048576)
