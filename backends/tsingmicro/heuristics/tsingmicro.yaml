# Few, large blocks: one for each tile, growing with N.
version: 1
consts:
  TILES: 16
kernels:
  tsingmicro_randn:
    params:
      # Values in a block. The largest fills a third of a tile's scratchpad in f32.
      SPAN: clamp(next_pow2(cdiv(N, TILES)), 256, 262144)
  select_scatter:
    params:
      BLOCK: clamp(next_pow2(cdiv(N, TILES * ITEMS)), 128, 1024)
      ITEMS: 8
  cdist:
    params:
      TILE: 128 if BATCH * cdiv(M, 128) * cdiv(N, 128) >= TILES else 64
      UNROLL: 4
      LANES: 16 if K < 1024 else 256
  cdist_backward:
    params:
      FEATURES: 16 if K <= 32 else 64
