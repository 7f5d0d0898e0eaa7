version: 1
kernels:
  # ROWS counts the queries of every head and batch.
  attention:
    params:
      # A block's threads must merge their sums, so there are only enough to fill the device and to cover the keys.
      BLOCK: >-
        clamp(min(prev_pow2(max(1024 * device.units / ROWS, 1)), next_pow2(max(4 * KEYS, 1)), prev_pow2(device.max_threads)), 64, 512)
