version: 1
kernels:
  evaluate:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 256)
  # Not a kernel: about how many elements a composition takes at a time.
  slices:
    params:
      ELEMENTS: 4194304
