version: 1
kernels:
  cpu_matmul:
    params:
      # Each task packs its own part of both factors, so tiles are as large as leaves every thread a few.
      ROWS:
        - first_of: [256, 128, 64]
          where: BATCH * cdiv(M, ROWS) * cdiv(N, 256) >= 2 * device.units or ROWS == 64
      COLUMNS:
        - first_of: [512, 256, 128, 64]
          where: BATCH * cdiv(M, ROWS) * cdiv(N, COLUMNS) >= 2 * device.units or COLUMNS == 64
      DEPTH: 256 if min(M, N) > 1 else 1024
