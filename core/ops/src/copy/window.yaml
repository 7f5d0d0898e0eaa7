# No rule reads a size, so a growing tensor never needs a new compile.
version: 1
kernels:
  window:
    params:
      BLOCK: min(128, prev_pow2(device.max_threads))
      ITEMS: 2
