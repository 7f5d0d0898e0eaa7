version: 1
kernels:
  nll_loss_forward:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 512)
      SPLITS: 1 if N <= 16384 else min(next_pow2(N / 4096), 256)
  nll_loss_backward:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 256)
      ITEMS: 4
  # M rows of N vectors.
  cross_entropy:
    params:
      BLOCK: clamp(min(next_pow2(cdiv(N, 8)), prev_pow2(device.max_threads)), 64, 1024)
      ITEMS: 4
