version: 1
kernels:
  uniform:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 4 if N >= 16384 * device.units else 1
  randn:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 4 if N >= 16384 * device.units else 1
  dropout:
    params:
      BLOCK: min(128, prev_pow2(device.max_threads))
      ITEMS: 2
