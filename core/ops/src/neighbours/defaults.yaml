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
  # M queries in a block of N points, of which K are listed for each.
  knn_rerank:
    params:
      # More threads pay only when a row must be searched again, and only while compute units are idle.
      BLOCK: >-
        clamp(min(prev_pow2(max(1024 * device.units / M, 1)), next_pow2(N / 16), prev_pow2(device.max_threads)), 64, 512)
