version: 1
kernels:
  cdist:
    params:
      # Tiles reuse each row many times. That pays unless they would be mostly padding, or too few to fill the device.
      TILED: >-
        min(M, N) >= 8 and M * N >= 128
        and BATCH * M * N >= (16 if K > 4096 else 64 if K < 128 or K >= 1024 else 256) * device.units
      # Splitting the features costs a second launch, so it waits until the device would be half idle.
      SPLITS:
        # The smallest tiles are mostly latency, which more of them hide. So long rows fill it several times.
        - when: TILED
          then: >-
            clamp(prev_pow2(max(min(K / 128,
            (4 if TILE == 16 and K >= 1024 else 2) * device.units / (BATCH * cdiv(M, TILE) * cdiv(N, TILE))),
            min(K / 1024, 1024 / TILE * device.units / (2 * BATCH * cdiv(M, TILE) * cdiv(N, TILE))) if TILE <= 64 else 1)), 1, 256)
        - clamp(prev_pow2(min(K / 8192, 8 * device.units / (BATCH * M * N))), 1, 256)
      TILE:
        # Padding costs as much as real pairs do, and powers cost more than a small tile's reads.
        - when: POWERS and 16 * cdiv(M, 32) * cdiv(N, 32) >= 7 * cdiv(M, 16) * cdiv(N, 16)
          then: 16
        - first_of: [64, 32, 16]
          where: >-
            TILE == 16 or (TILE <= next_pow2(min(M, N))
            and BATCH * cdiv(M, TILE) * cdiv(N, TILE) * max(K / 512, 1) >= device.units)
      UNROLL: 1 if K < 8 else 4
      RESIDENT: 1
      # Enough lanes to read whole cache lines with a few vectors each, unless neighbouring pairs share short rows, and
      # more if the device would be idle.
      LANES: >-
        clamp(max(1 if K <= 32 and min(M, N) >= 4 else min(next_pow2(K / 4), max(next_pow2(K / 32), 8)),
        min(next_pow2(K), next_pow2(512 * device.units / (BATCH * M * N)))), 1, 256)
  cdist_backward:
    params:
      # A tile is 256 rows of 4 features, 64 of 16, 64 of 64, or 4 of 256.
      FEATURES:
        - when: K <= 4
          then: 4
        - when: K <= 32
          then: 16
        - when: M <= 16 and K >= 128
          then: 256
        - 64
      SPLITS: >-
        clamp(prev_pow2(min(N / 64, (2 if FEATURES == 64 else 8) * device.units /
        (BATCH * cdiv(K, FEATURES) * cdiv(M, 256 if FEATURES == 4 else 4 if FEATURES == 256 else 64)))), 1, 256)
  cdist_by_products:
    params:
      # A backend turns it on if it has a matrix unit that keeps subnormal f16.
      USE: 0
      TILE: 128 if BATCH * cdiv(M, 128) * cdiv(N, 128) >= device.units / 2 and min(M, N) > 64 else 64
      WIDE_TILE: 0
      STAGES: 3
      # Only long rows pay for the passes over their splits' distances.
      SPLITS: 1 if BATCH > 1 or itemsize < 4 else clamp(prev_pow2(min(K / 2048, 8 * device.units / cdiv(M, 64) / cdiv(N, 64))), 1, 8)
      RECOMPUTE_TILE: 64
      # The rows in which clusters are sought. With few features, recomputing their pairs costs little more than writing.
      SAMPLE: 0 if K < 48 else 64 if M * N / 1024 * K < 262144 else 256
    # Whether it pays depends on the data, so USE and SAMPLE are not tuned.
    tune: &tune
      space: {TILE: [64, 128], WIDE_TILE: [0, 1], STAGES: [2, 3, 4]}
  cdist_backward_by_products:
    tune: *tune
    params: {USE: 0, TILE: 128, WIDE_TILE: 0, STAGES: 3}
