version: 1
kernels:
  cpu_cdist:
    params:
      # A tile is padded to four rows by two vectors, and transposing its columns costs a pass over them.
      TILED: max(M, N) >= 8 and (min(M, N) >= 4 or K < 32)
      # Tall tiles spread the cost of transposing the columns, as long as every thread gets a few.
      ROWS:
        - first_of: [512, 256, 128, 64, 32]
          where: ROWS == 32 or BATCH * cdiv(M, ROWS) * cdiv(N, COLUMNS) >= 8 * device.units
      COLUMNS: 256 if K <= 32 else 64
      DEPTH: 256
  cpu_cdist_by_products:
    params:
      # Both sides are packed and centred, and a sample is tried first.
      USE: M >= 4 and N >= 32 and K <= 16384 and (SEARCH or M >= 48 and K >= 24 and M * N >= 32768 and M * N * K >= 4194304)
      # Large tiles spread the cost of packing, as long as the threads share them evenly. A search splits its points.
      ROWS: 512 if SEARCH or M * N >= 131072 * device.units else 128
      COLUMNS:
        - first_of: [1024, 512, 256, 128]
          where: >-
            SEARCH or COLUMNS == 128 or cdiv(M, ROWS) * cdiv(N, COLUMNS) % device.units == 0
            or cdiv(M, ROWS) * cdiv(N, COLUMNS) >= 6 * device.units
      DEPTH: 256 if K < 512 else 512
  cpu_cdist_backward:
    params:
      # A task copies the other rows once for all of its own, so rows are split only when that feeds more threads.
      ROWS: 64 if N < 64 else clamp(prev_pow2(BATCH * M * cdiv(K, DEPTH) / (4 * device.units)), 1, 64)
      DEPTH: 256
  knn:
    params:
      # A block of distances stays in the last-level cache.
      ROWS: 256
      COLUMNS: clamp(2097152 / next_pow2(min(M, ROWS)), 16, 4194304)
