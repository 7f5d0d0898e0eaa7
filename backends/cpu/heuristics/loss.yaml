version: 1
kernels:
  cpu_nll_loss_forward:
    params:
      # It fixes the order of the sum, so it does not depend on the threads.
      CHUNK: 4096
  cpu_nll_loss_backward:
    params:
      CHUNK: clamp(prev_pow2(max(N / (8 * device.units), 1)), 16384, 1048576)
