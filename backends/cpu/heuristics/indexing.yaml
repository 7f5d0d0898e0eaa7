version: 1
kernels:
  cpu_gather:
    params:
      CHUNK: clamp(prev_pow2(max(N / (8 * device.units), 1)), 4096, 1048576)
  cpu_scatter:
    params:
      CHUNK: clamp(prev_pow2(max(N / (8 * device.units), 1)), 16384, 1048576)
      # Every piece of a row reads the indices again, so there are only about as many as threads.
      WIDTH: clamp(next_pow2(cdiv(COLUMNS, device.units)), 64, 1048576)
