version: 1
kernels:
  gather:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 128)
      ITEMS: 2 if BYTES == 16 else 4
