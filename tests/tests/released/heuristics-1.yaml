# Every key, kernel, input, parameter and legal value of format version 1.
version: 1
backend: [none]
arch: none
consts:
  ALL: f64 + f32 + f16 + bf16 + i64 + i32 + i16 + i8 + u8 + bool
families:
  distance: {params: {SPLITS: 1}}
  copy: {params: {BLOCK: 1}}
  random: {params: {BLOCK: 1}}
kernels:
  cdist:
    params:
      TILED: [{when: BATCH + M + N + K + POWERS + dtype + itemsize + ALL, then: 0}, 1]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256]
      TILE: {first_of: [16, 32, 64, 128], where: device.units + device.warp_size + device.max_threads + device.shared_memory}
      UNROLL: [1, 2, 4, 8, 16]
      RESIDENT: [1, 2, 3, 4]
      LANES: [1, 2, 4, 8, 16, 32, 64, 128, 256]
    tune:
      key: [next_pow2(M), prev_pow2(N), "clamp(min(K, 1), max(0, 1), cdiv(4, 2))"]
      space: {TILE: [32, 64]}
  cdist_backward:
    params:
      FEATURES: [BATCH + M + N + K, 4, 16, 64, 256]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256]
  select_scatter:
    params:
      BLOCK: &block [N, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8]
  randn:
    params:
      BLOCK: *block
      ITEMS: [1, 2, 4, 8, 16]
  cpu_cdist:
    params:
      TILED: [BATCH + M + N + K, 0, 1]
      ROWS: [4, 8, 16, 32, 64, 128, 256, 512]
      COLUMNS: [32, 64, 128, 256, 512]
      DEPTH: [128, 256, 512, 1024]
  cpu_cdist_backward:
    params:
      ROWS: [BATCH + M + N + K, 1, 2, 4, 8, 16, 32, 64, 128]
      DEPTH: [16, 32, 64, 128, 256]
  cpu_select_scatter:
    params:
      CHUNK: &chunk [N, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_randn:
    params:
      CHUNK: *chunk
