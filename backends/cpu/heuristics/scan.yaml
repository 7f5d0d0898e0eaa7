version: 1
kernels:
  cpu_scan:
    params:
      CHUNK: clamp(prev_pow2(N / (4 * device.units)), 8192, 1048576)
