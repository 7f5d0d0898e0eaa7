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
  exponential:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 1
  randint:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 1
  bernoulli:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      ITEMS: 1
  # N is the categories or the samples in a row, whichever are more.
  multinomial:
    params:
      # Less than a warp would leave lanes idle.
      BLOCK: clamp(min(max(next_pow2(cdiv(N, 16)), device.warp_size), prev_pow2(device.max_threads)), 32, 1024)
