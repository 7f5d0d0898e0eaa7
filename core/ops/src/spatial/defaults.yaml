version: 1
kernels:
  # A thread takes VEC channels, which share the cost of finding its window. MAX is whether it takes a maximum,
  # and INDICES whether it writes an i64 for each.
  spatial:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 128)
      VEC:
        - when: CHANNELS < 3 or N <= 1024 * device.units
          then: 1
        - 8 if CHANNELS % 8 == 0 and not INDICES and (CHANNELS_LAST or not MAX) else 4
