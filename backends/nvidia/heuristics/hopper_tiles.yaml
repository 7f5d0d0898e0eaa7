# Found by sweeps on an H100. wgmma needs four warps, so a block has at least 64 rows.
version: 1
arch: sm_90
kernels:
  matmul_units:
    params:
      # Large tiles pay once they fill most of the device, if need be with their depth split.
      ROWS: &rows >-
        128 if M > 64 and N > 32 and 10 * BATCH * cdiv(M, 128) * cdiv(N, 128) * clamp(K / 2048, 1, 4) >= 7 * device.units
        else 64
      COLUMNS: &columns
        # The widest tile is a tenth faster, unless it leaves more of the device idle in the last wave.
        - when: >-
            HALF and ROWS == 128 and N > 128 and BATCH * cdiv(M, 128) * cdiv(N, 128) > 2 * device.units
            and 18 * cdiv(BATCH * cdiv(M, 128) * cdiv(N, 256), device.units)
            <= 10 * cdiv(BATCH * cdiv(M, 128) * cdiv(N, 128), device.units)
          then: 256
        - when: itemsize == 8 or ROWS == 64 and BATCH * cdiv(M, 64) * cdiv(N, 32) <= device.units
          then: clamp(next_pow2(N), 16, 32)
        - clamp(next_pow2(N), 16, ROWS)
      # Latency bounds a block that has a unit to itself, and more stages hide it. Two blocks take turns instead.
      STAGES: &stages
        - when: COLUMNS <= 32 or ROWS == 64 and BATCH * cdiv(M, 64) * cdiv(N, 64) <= device.units
          then: 8
        - when: ROWS == 128 and COLUMNS < 256
          then: 3
        - 4
      SLABS: &slabs 2 if ROWS == 128 and (COLUMNS <= 64 or not HALF) else 1
      RESIDENT: &resident 2 if STAGES == 3 and HALF else 1
      SPLITS:
        - when: 10 * BATCH * cdiv(M, ROWS) * cdiv(N, COLUMNS) >= 7 * device.units
          then: 1
        - clamp(prev_pow2(min(K / 512, 2 * device.units / (BATCH * cdiv(M, ROWS) * cdiv(N, COLUMNS)))), 1, 256)
  convolution:
    params: { ROWS: *rows, COLUMNS: *columns, STAGES: *stages, SLABS: *slabs, RESIDENT: *resident }
  convolution_weight:
    params:
      ROWS: 128 if M > 64 else 64
      COLUMNS: clamp(next_pow2(N), 16, 128 if itemsize < 8 else 32)
      STAGES: 3
      SLABS: 1
      RESIDENT: 2 if itemsize == 2 else 1
      SPLITS: clamp(prev_pow2(min(K / 256, 3 * device.units / (BATCH * cdiv(M, ROWS) * cdiv(N, COLUMNS)))), 1, 256)
  attention:
    params:
      ROWS: 128 if itemsize == 2 and HEADS * cdiv(M, 128) >= device.units and M > 64 else 64
      STEP: 64 if itemsize == 2 else 32
      # Two blocks on a unit take turns, one multiplying while the other takes exponentials.
      SLABS: 2 if ROWS == 128 and K > 64 and K <= 128 else 1
      RESIDENT: 2 if itemsize == 2 and K <= 128 else 1
      SPLITS:
        - when: N <= 256
          then: 1
        - clamp(prev_pow2(min(N / 64, 2 * device.units / (HEADS * cdiv(M, ROWS)))), 1, 256)
  attention_for_queries:
    params:
      ROWS: 128 if itemsize == 2 and K <= 64 and HEADS * cdiv(M, 128) >= 2 * device.units and M > 64 else 64
      STEP: 64 if itemsize == 2 else 32
      RESIDENT: 2 if itemsize == 2 and K <= 128 else 1
  attention_for_keys:
    params:
      ROWS: 64
      STEP: 64 if itemsize == 2 and K <= 128 else 32
      RESIDENT: 1 if itemsize > 2 or K > 128 else 3 if K <= 64 else 2
