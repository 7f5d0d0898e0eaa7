version: 1
kernels:
  halves:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 128)
      ITEMS: 4 if VEC == 1 else 1
