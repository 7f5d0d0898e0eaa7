version: 1
kernels:
  cdist:
    params:
      # 8 x 8 sums a thread halve the reads of shared memory, but leave no registers for f64 or for a second block.
      TILE:
        - when: >-
            itemsize < 8 and K > 32 and min(M, N) > 64
            and BATCH * cdiv(M, 128) * cdiv(N, 128) * max(K / 512, 1) >= 2 * device.units
          then: 128
