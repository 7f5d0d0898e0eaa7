version: 1
kernels:
  optimizer:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 1
