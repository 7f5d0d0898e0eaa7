version: 1
kernels:
  matmul:
    params:
      # Tiles reuse each value many times. That pays unless they would be mostly padding.
      TILED: min(M, N) >= 4
      # Splitting the depth costs a second launch, so it waits until the device would be half idle.
      SPLITS:
        - when: TILED
          then: clamp(prev_pow2(min(K / 512, 2 * device.units / (BATCH * cdiv(M, TILE) * cdiv(N, TILE)))), 1, 256)
        - clamp(prev_pow2(min(K / (256 * LANES), 2048 * device.units / LANES / (BATCH * M * N))), 1, 256)
      TILE:
        - when: itemsize < 8 and min(M, N) > 64 and BATCH * cdiv(M, 128) * cdiv(N, 128) >= 2 * device.units
          then: 128
        - when: min(M, N) > 32 and BATCH * cdiv(M, 64) * cdiv(N, 64) >= device.units / max(K / 512, 1)
          then: 64
        - 32
      # A value read from shared memory serves this many multiplications. f64 has too few registers for 8.
      OWN: 8 if TILE >= 64 and itemsize < 8 else 4
      # Lanes read neighbouring terms, which helps only if those are neighbours in memory or the results are few.
      LANES:
        # Blocks that each load once keep the most loads in flight.
        - when: VEC > 1 and K >= 64 * VEC
          then: clamp(prev_pow2(K / (VEC * ITEMS)), 32, 256)
        - when: K >= 4096 and BATCH * M * N <= (8 * device.units if ALONG else 8)
          then: 256
        - when: K >= 64 and (ALONG or BATCH * M * N <= 8)
          then: 32
        - 1
      ITEMS: 2
  matmul_units:
    params:
      # A backend that has matrix units turns this on where HALF: for the half types, and f32 that may use TF32.
      USE: 0
      ROWS: 64
      COLUMNS: clamp(next_pow2(N), 16, 64)
      STAGES: 3
      SLABS: 1
      RESIDENT: 1
      SPLITS: clamp(prev_pow2(min(K / 512, 2 * device.units / (BATCH * cdiv(M, ROWS) * cdiv(N, COLUMNS)))), 1, 256)
