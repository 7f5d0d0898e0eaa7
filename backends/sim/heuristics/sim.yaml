version: 1
kernels:
  cdist:
    params:
      # Each combination is a compile, and speed means nothing here, so few are chosen.
      TILE: 32
      UNROLL: 4
      LANES: 8 if K < 1024 else 128
  cdist_backward:
    params:
      FEATURES: 16
  # It has no matrix units, but this checks the tiles' defaults.
  matmul_units:
    params:
      USE: HALF and max(M, N) >= 16 and K >= 16
