version: 1
kernels:
  cpu_randn:
    params:
      CHUNK: clamp(prev_pow2(N / (8 * device.units)), 16384, 1048576)
  cpu_dropout:
    params:
      CHUNK: clamp(prev_pow2(N / (8 * device.units)), 16384, 1048576)
