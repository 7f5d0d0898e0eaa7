version: 1
kernels:
  cdist_by_products:
    params:
      # Four launches and a pass over the rows must pay, and with few features the direct kernel is bound by its output.
      USE: K >= 24 and K <= 6144 and min(M, N) >= 96 and BATCH * M * N / 16384 >= 16 and BATCH * M * N / 1024 * K >= 262144
      # The wide kernel is the faster, if it has a tile for every unit.
      WIDE: N > 128 and BATCH * cdiv(M, 128) * cdiv(N, 256) >= device.units * 3 / 4
      STAGES: 3
      MEND_TILE: 128 if BATCH * cdiv(M, 128) * cdiv(N, 128) >= 2 * device.units else 64
