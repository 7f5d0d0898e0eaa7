version: 1
kernels:
  aten_normal:
    params:
      ROUNDS: clamp(prev_pow2(N / (65536 * device.units)), 1, 4)
  aten_uniform:
    params:
      ROUNDS: clamp(prev_pow2(N / (65536 * device.units)), 1, 4)
