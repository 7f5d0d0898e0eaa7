version: 1
kernels:
  dropout:
    params:
      BLOCK: min(128, prev_pow2(device.max_threads))
      ITEMS: 2
