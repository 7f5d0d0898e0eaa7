version: 1
kernels:
  map:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 128)
  # M rows of N vectors each.
  map_reduce:
    params:
      # Where rows are few, latency bounds it, so they take as many threads as they can.
      ITEMS: 1 if N <= 32 or (N <= 512 and M <= 4 * device.units) else (2 if N <= 1024 or TENSORS > 3 else 4)
      LANES: min(next_pow2(cdiv(N, ITEMS)), 512, prev_pow2(device.max_threads))
      BLOCK: max(LANES, clamp(prev_pow2(device.max_threads), 64, 128))
