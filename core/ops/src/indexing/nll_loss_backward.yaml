version: 1
kernels:
  nll_loss_backward:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 256)
      ITEMS: 4
