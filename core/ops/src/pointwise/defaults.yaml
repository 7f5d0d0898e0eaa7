# No rule reads a size, so a growing tensor never needs a new compile.
version: 1
kernels:
  pointwise:
    params:
      BLOCK: min(128, prev_pow2(device.max_threads))
      # 32 bytes in flight for each thread.
      ITEMS: 2 if FLAT and TENSORS <= 1 else 1
  pointwise_transposed:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 128)
      ACROSS: 8
      SIDE: 8 if ALIGNED else 4
