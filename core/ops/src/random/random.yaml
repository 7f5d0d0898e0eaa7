version: 1
kernels:
  randn:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 4 if N >= 16384 * device.units else 1
  uniform:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 4 if N >= 16384 * device.units else 1
  dropout:
    params:
      BLOCK: min(128, prev_pow2(device.max_threads))
      ITEMS: 2
