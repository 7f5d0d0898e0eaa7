version: 1
kernels:
  select_scatter:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 2
