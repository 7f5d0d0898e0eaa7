# Few, large blocks: one for each tile, growing with N.
version: 1
consts:
  TILES: 16
kernels:
  tsingmicro_randn:
    params:
      # Values in a block. The largest fills a third of a tile's scratchpad in f32.
      SPAN: clamp(next_pow2(cdiv(N, TILES)), 256, 262144)
  tsingmicro_evaluate:
    params:
      # Each node's values for a strip stay in the scratchpad.
      STRIP: clamp(prev_pow2(max(16384 / NODES, 1)), 16, 1024)
  tsingmicro_sum:
    params:
      # Terms that are added in turn, before their sums are added in pairs.
      RUN: 8
