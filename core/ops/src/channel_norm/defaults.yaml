# A pass has BATCH samples of M channels at N positions, where the innermost are counted in vectors. It reads TENSORS
# tensors, and aims at WAVES blocks for each compute unit.
version: 1
kernels:
  channel_sums:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 4
      ACROSS: &across
        - when: CHANNELS_LAST
          then: min(next_pow2(M), 8)
        - clamp(BLOCK * ITEMS / next_pow2(N), 1, 64)
      WAVES: 4
  channel_apply:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 4 / TENSORS
      ACROSS: *across
      WAVES: 64
  # M groups of N vectors.
  channel_norm:
    params:
      USE: N <= 8192 or M >= device.units and N <= 16384
      BLOCK: clamp(min(next_pow2(cdiv(N, 4)), prev_pow2(device.max_threads)), 64, 1024)
      ITEMS: 2
