# Every kernel, input, parameter and legal value that a file could name when version 1 was released.
version: 1
backend: nvidia
arch: sm_80
kernels:
  arange:
    params:
      BLOCK: [{when: N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4]
  cat:
    params:
      BLOCK: [{when: N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4]
  cdist:
    params:
      LANES: [{when: BATCH + M + N + K + POWERS < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256]
      RESIDENT: [1, 2, 3, 4]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256]
      TILE: [16, 32, 64, 128]
      TILED: [0, 1]
      UNROLL: [1, 2, 4, 8, 16]
  cdist_backward:
    params:
      FEATURES: [{when: BATCH + M + N + K < 0, then: 4}, 4, 16, 64, 256]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256]
  cdist_backward_by_products:
    params:
      STAGES: [{when: BATCH + M + N + K < 0, then: 2}, 2, 3, 4]
      USE: [0, 1]
      WIDE: [0, 1]
  cdist_by_products:
    params:
      MEND_TILE: [{when: BATCH + M + N + K < 0, then: 64}, 64, 128]
      STAGES: [2, 3, 4]
      USE: [0, 1]
      WIDE: [0, 1]
  cpu_cdist:
    params:
      COLUMNS: [{when: BATCH + M + N + K < 0, then: 32}, 32, 64, 128, 256, 512]
      DEPTH: [128, 256, 512, 1024]
      ROWS: [4, 8, 16, 32, 64, 128, 256, 512]
      TILED: [0, 1]
  cpu_cdist_backward:
    params:
      DEPTH: [{when: BATCH + M + N + K < 0, then: 16}, 16, 32, 64, 128, 256]
      ROWS: [1, 2, 4, 8, 16, 32, 64, 128]
  cpu_copy:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_dropout:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_gather:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_halves:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_matmul:
    params:
      COLUMNS: [{when: BATCH + M + N + K < 0, then: 16}, 16, 32, 64, 128, 256, 512, 1024]
      DEPTH: [32, 64, 128, 256, 512, 1024]
      ROWS: [16, 32, 64, 128, 256, 512, 1024]
  cpu_nll_loss_backward:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_nll_loss_forward:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_pointwise:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_pointwise_turned:
    params:
      COLUMNS: [{when: M + N < 0, then: 16}, 16, 32, 64, 128, 256]
      ROWS: [16, 32, 64, 128]
  cpu_randn:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_reduce:
    params:
      CHUNK: [{when: M + K + RUN + INNER + ALONG < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
      ROWS: [0, 1]
  cpu_rowwise:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_rowwise_across:
    params:
      ROWS: [{when: M + N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128]
  cpu_rowwise_affine:
    params:
      FEATURES: [{when: M + N < 0, then: 16}, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096]
  cpu_scan:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_scatter:
    params:
      CHUNK: [{when: N + COLUMNS < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
      WIDTH: [16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_select_scatter:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cpu_sort:
    params:
      CHUNK: [{when: N < 0, then: 1024}, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576]
  cublaslt:
    params:
      WORKSPACE_MIB: [{when: BATCH + M + N + K < 0, then: 0}, 0, 1, 4, 32]
  dropout:
    params:
      BLOCK: [{when: N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4]
  gather:
    params:
      BLOCK: [{when: N + BYTES < 0, then: 32}, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8]
  halves:
    params:
      BLOCK: [{when: N + PACK < 0, then: 32}, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4]
  knn:
    params:
      COLUMNS: [{when: M + N + K < 0, then: 16}, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576, 2097152, 4194304]
      ROWS: [16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536]
  matmul:
    params:
      LANES: [{when: BATCH + M + N + K + ALONG < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256]
      OWN: [2, 4, 8]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256]
      TILE: [16, 32, 64, 128]
      TILED: [0, 1]
  nll_loss_backward:
    params:
      BLOCK: [{when: N < 0, then: 32}, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8]
  nll_loss_forward:
    params:
      BLOCK: [{when: N < 0, then: 32}, 32, 64, 128, 256, 512, 1024]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256]
  pointwise:
    params:
      BLOCK: [{when: N + TENSORS + FLAT < 0, then: 32}, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4]
  pointwise_turned:
    params:
      ACROSS: [{when: N + TENSORS + ALIGNED < 0, then: 4}, 4, 8, 16, 32]
      BLOCK: [32, 64, 128, 256, 512]
      SIDE: [2, 4, 8]
  randn:
    params:
      BLOCK: [{when: N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8, 16]
  reduce:
    params:
      PEEL: [{when: M + K + RUN + INNER + ALONG < 0, then: 0}, 0, 1]
      ROWS: [0, 1]
  reduce_columns:
    params:
      ACROSS: [{when: M + K + INNER + PACK + STATE < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      BLOCK: [64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8]
      RESIDENT: [1, 2, 4, 6]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  reduce_parts:
    params:
      ACROSS: [{when: M + K < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      BLOCK: [64, 128, 256, 512, 1024]
  reduce_rows:
    params:
      BLOCK: [{when: M + K + PACK < 0, then: 64}, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8]
      LANES: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      RESIDENT: [1, 2, 4, 6]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  rowwise:
    params:
      BLOCK: [{when: M + N + PACK + TENSORS < 0, then: 64}, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 3, 4, 8]
      LANES: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ROWS: [1, 2, 4]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  rowwise_across:
    params:
      BLOCK: [{when: M + N + PACK + TENSORS + TURNED < 0, then: 64}, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 3, 4, 8]
      LANES: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  rowwise_short:
    params:
      BLOCK: [{when: M + N < 0, then: 64}, 64, 128, 256]
      ITEMS: [1, 2, 4, 8]
      USE: [0, 1]
  rowwise_turned:
    params:
      BLOCK: [{when: M + N + PACK + TENSORS < 0, then: 64}, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 3, 4, 8]
      LANES: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ROWS: [1, 2, 4]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  scan_columns:
    params:
      ACROSS: [{when: LINES + N + PACK < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
      BLOCK: [64, 128, 256, 512]
      ITEMS: [1, 2, 4, 8, 16]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096]
  scan_rows:
    params:
      BLOCK: [{when: LINES + N + PACK < 0, then: 64}, 64, 128, 256, 512]
      ITEMS: [1, 2, 4, 8]
      LANES: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096]
  scan_short:
    params:
      BLOCK: [{when: M + N < 0, then: 64}, 64, 128, 256]
      ITEMS: [1, 2, 4, 8]
      USE: [0, 1]
  scatter:
    params:
      BLOCK: [{when: BATCH + LIST + SLOTS + COLUMNS + RUN < 0, then: 32}, 32, 64, 128, 256, 512]
      FUSED: [0, 1]
      GROUP: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048]
      PARTS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      WIDTH: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  scatter_start:
    params:
      BLOCK: [{when: N + BYTES < 0, then: 32}, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8]
      WAVES: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  select_scatter:
    params:
      BLOCK: [{when: N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8]
  sort:
    params:
      BLOCK: [{when: LINES + N + K < 0, then: 64}, 64, 128, 256, 512]
      ITEMS: [4, 8, 16]
      LANES: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
      SIFT: [0, 1]
      SPLITS: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  uniform:
    params:
      BLOCK: [{when: N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4, 8, 16]
  window:
    params:
      BLOCK: [{when: N < 0, then: 1}, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
      ITEMS: [1, 2, 4]
