# For the architectures that have tensor cores for f16. Measured on an H100 and an H200.
version: 1
arch: [sm_80, sm_86, sm_87, sm_88, sm_89, sm_90, sm_100, sm_101, sm_103, sm_110, sm_120, sm_121]
kernels:
  cdist_by_products:
    params:
      # More launches, each batch's centres and a pass over the rows must pay, and with few features the direct kernel is bound by its output.
      USE: >-
        K >= 24 and min(M, N) > 64 and SPLITS * BATCH * M * N >= 262144
        and BATCH * M * N / 1024 * K >= 655360 and M * N / 1024 * K >= 16384
      # A wide tile reads less, but does not overlap its products with writing, and needs a tile for every SM.
      WIDE_TILE: TILE == 128 and K > 4096 and N > 128 and BATCH * cdiv(M, 128) * cdiv(N, 256) >= device.units * 3 / 4
      RECOMPUTE_TILE: 128 if BATCH * cdiv(M, 128) * cdiv(N, 128) >= 2 * device.units else 64
  cdist_backward_by_products:
    params:
      # The split weights take 4 bytes a pair, and this keeps them within 1 GiB.
      USE: >-
        K >= 64 and min(M, N) >= 256 and M * N <= 268435456
        and M * N / 1024 * K >= 131072 and min(M, N) * K >= 131072
      WIDE_TILE: K > 128 and N >= 256 and cdiv(M, 128) * cdiv(K, 256) >= device.units * 3 / 4
  knn_filter:
    params:
      ROWS: 128 if M > 64 else 64
      COLUMNS: 128
      # A tile is short, so other blocks must hide its latency.
      SLABS: 2 if ROWS == 128 else 1
      RESIDENT: 3
