version: 1
kernels:
  knn:
    params:
      # Long rows make selection cheap, and many rows spread the cost of reading the points.
      ROWS: 4096
      # cdist may copy a block's points, so their features bound it too.
      COLUMNS: clamp(134217728 / next_pow2(max(min(M, ROWS), 2 * K)), 16, 4194304)
    tune:
      space: {ROWS: [256, 1024, 4096, 16384], COLUMNS: [2048, 8192, 32768, 131072]}
  # M queries among N points of K features. The workspace's limit makes a block smaller than ROWS and COLUMNS say.
  knn_scan:
    params:
      ROWS: 65536
      COLUMNS: 4194304
      # The filter takes six more launches, and two more passes over the points.
      PREFILTER: M > 4 and N >= 4 * NEIGHBOURS and BATCH * M * N / 1024 * (K + 16) >= 32768
      # The sample costs a share of the product, and leaves about EVERY times k points to scan.
      EVERY: >-
        16 if N >= 65536 * NEIGHBOURS else 8 if N >= 8192 * NEIGHBOURS else 4 if N >= 2048 * NEIGHBOURS
        else 2 if N >= 512 * NEIGHBOURS else 1
      # With too few groups, a query's nearest would share them.
      GROUP: 32 if N / EVERY >= 64 * NEIGHBOURS else 1
      SPLITS: clamp(prev_pow2(min(N / (16384 if PREFILTER else 128), 32 * device.units / (BATCH * M))), 1, 4096)
    tune:
      space: {EVERY: [1, 4, 8, 16, 32], SPLITS: [1, 8, 64, 512, 4096]}
  knn_filter:
    params: {ROWS: 64, COLUMNS: 64, STAGES: 2, SLABS: 1, RESIDENT: 1}
