version: 1
kernels:
  cpu_sort:
    params:
      CHUNK: clamp(prev_pow2(N / (8 * device.units)), 1024, 65536)
