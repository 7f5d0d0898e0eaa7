version: 1
kernels:
  cdist:
    params:
      # Tiles reuse each row many times, which pays unless most of a tile would be padding.
      TILED: min(M, N) >= 8 and M * N >= 128
      # Splitting the features costs a second launch, so it waits until the device would be half idle.
      SPLITS:
        - when: TILED
          then: clamp(prev_pow2(min(K / 256, 2 * device.units / (BATCH * cdiv(M, TILE) * cdiv(N, TILE)))), 1, 256)
        - clamp(prev_pow2(min(K / 8192, 8 * device.units / (BATCH * M * N))), 1, 256)
      TILE:
        - first_of: [64, 32, 16]
          where: >-
            TILE == 16 or (TILE <= next_pow2(min(M, N))
            and BATCH * cdiv(M, TILE) * cdiv(N, TILE) * max(K / 512, 1) >= device.units)
      UNROLL: 1 if K < 8 else 4
      RESIDENT: 1
      # Enough lanes to fill the device and to read whole cache lines, but a few packs for each.
      LANES: >-
        clamp(min(next_pow2(K / 4), max(next_pow2(K / 32), 8, next_pow2(1024 * device.units / (BATCH * M * N)))), 1, 256)
