# Each cluster gets a block, and blocks are powers of two up to 1024.
version: 1
consts:
  CLUSTERS: 12
families:
  copy:
    params:
      BLOCK: min(next_pow2(cdiv(N, CLUSTERS)), 1024)
      ITEMS: 1
kernels:
  randn:
    params:
      BLOCK: min(next_pow2(cdiv(N, 4 * CLUSTERS)), 1024)
      ITEMS: 1
  cdist:
    params:
      TILE:
        - first_of: [64, 32]
          where: BATCH * cdiv(M, TILE) * cdiv(N, TILE) >= CLUSTERS or TILE == 32
      UNROLL: 4
      # A quarter of a cluster, or all of it.
      LANES: 16 if K < 1024 else 64
  cdist_backward:
    params:
      FEATURES: 16 if K <= 32 else 64
