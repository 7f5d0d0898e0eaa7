version: 1
kernels:
  evaluate:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 256)
