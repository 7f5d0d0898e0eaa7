version: 1
kernels:
  # A thread takes VEC channels, which share the cost of finding its window. INDICES is whether there is an i64 for each.
  spatial:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 128)
      VEC: 1 if CHANNELS < 3 else 8 if CHANNELS_LAST and CHANNELS % 8 == 0 and not INDICES else 4
