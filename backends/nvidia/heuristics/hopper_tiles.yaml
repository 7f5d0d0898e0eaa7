# Found by sweeps on an H100. wgmma needs four warps, so a block has at least 64 rows.
version: 1
arch: sm_90
kernels:
  matmul_units:
    params: &product
      ROWS: 128 if M > 64 and N > 32 and 10 * BATCH * cdiv(M, 128) * cdiv(N, 128) >= 7 * device.units else 64
      # The widest tile is a tenth faster, unless it leaves more of the device idle in the last wave.
      COLUMNS:
        - when: >-
            itemsize == 2 and ROWS == 128 and N > 128
            and 18 * cdiv(BATCH * cdiv(M, 128) * cdiv(N, 256), device.units)
            <= 10 * cdiv(BATCH * cdiv(M, 128) * cdiv(N, 128), device.units)
          then: 256
        - clamp(next_pow2(N), 16, ROWS if itemsize < 8 else 32)
      # One block on a unit needs a fourth stage to keep the tensor cores busy. Two blocks take turns instead.
      STAGES:
        - when: COLUMNS <= 32
          then: 8
        - when: ROWS == 128 and COLUMNS < 256 and BATCH * cdiv(M, 128) * cdiv(N, COLUMNS) > device.units
          then: 3
        - 4
      SLABS: 2 if ROWS == 128 and (COLUMNS <= 64 or itemsize > 2) else 1
      RESIDENT: 2 if STAGES == 3 and itemsize == 2 else 1
  convolution:
    params: *product
  convolution_weight:
    params:
      ROWS: 128 if M > 64 else 64
      COLUMNS: clamp(next_pow2(N), 16, 128 if itemsize < 8 else 32)
      STAGES: 3
      SLABS: 1
      RESIDENT: 2 if itemsize == 2 else 1
  attention:
    params:
      ROWS: 128 if itemsize == 2 and HEADS * cdiv(M, 128) >= device.units and M > 64 else 64
      STEP: 64 if itemsize == 2 else 32
      # Two blocks on a unit take turns, one multiplying while the other takes exponentials.
      SLABS: 2 if ROWS == 128 and K > 64 and K <= 128 else 1
      RESIDENT: 2 if itemsize == 2 and K <= 128 else 1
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
