version: 1
kernels:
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
