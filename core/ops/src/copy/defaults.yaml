# No rule reads a size, so a growing tensor never needs a new compile.
version: 1
kernels:
  arange:
    params:
      BLOCK: min(128, prev_pow2(device.max_threads))
      ITEMS: 2
  cat:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 2
  select_scatter:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 2
  window:
    params:
      BLOCK: min(128, prev_pow2(device.max_threads))
      ITEMS: 2
