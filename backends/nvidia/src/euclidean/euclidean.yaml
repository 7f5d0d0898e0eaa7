# Measured on an H100.
version: 1
kernels:
  cdist_by_products:
    params:
      # Four launches and a pass over the rows must pay, and with few features the direct kernel is bound by its output.
      USE: >-
        K >= 24 and K <= 6144 and min(M, N) >= 96
        and BATCH * M * N / 16384 >= 16 and BATCH * M * N / 1024 * K >= 262144
      # A wide tile multiplies faster, but does not overlap that with writing, and needs a tile for every SM.
      WIDE_TILE: K >= 256 and N > 128 and BATCH * cdiv(M, 128) * cdiv(N, 256) >= device.units * 3 / 4
      STAGES: 3
      RECOMPUTE_TILE: 128 if BATCH * cdiv(M, 128) * cdiv(N, 128) >= 2 * device.units else 64
  # Whether it pays depends on the data, so USE is not tuned.
    tune: &tune
      space: {WIDE_TILE: [0, 1], STAGES: [2, 3, 4]}
  cdist_backward_by_products:
    tune: *tune
    params:
      # The split weights take 4 bytes a pair, and this keeps them within 1 GiB.
      USE: >-
        K >= 64 and min(M, N) >= 256 and M * N <= 268435456
        and M * N / 1024 * K >= 131072 and min(M, N) * K >= 131072
      WIDE_TILE: K > 128 and N >= 256 and cdiv(M, 128) * cdiv(K, 256) >= device.units * 3 / 4
      STAGES: 3
