# Timed on two x86 cores. A GPU keeps the defaults, since none has been timed.
#
# On a CPU, each barrier ends a loop over the block's threads and saves their variables. So a thread takes a whole line,
# unless that would leave cores idle.
version: 1
arch: [spirv_cpu, spirv_pocl]
kernels:
  cdist:
    params:
      TILE:
        - when: itemsize < 8 and not POWERS and min(M, N) > 64 and BATCH * cdiv(M, 128) * cdiv(N, 128) >= 4 * device.units
          then: 128
  reduce_rows:
    params:
      BLOCK: 64
      ITEMS: 8 if K >= 32 * VEC else 2
      LANES: clamp(prev_pow2(max(min(64 * device.units / M, K / (ITEMS * VEC)), 1)), 1, 64)
  scan_rows:
    params:
      BLOCK: 64
      ITEMS: 8 if N >= 32 * VEC else 2
      LANES: 1 if LINES >= (8 if device.warp_size == 1 else 64) * device.units else 64
  rowwise:
    params:
      # Where there are shuffles, a row that stays in a warp's registers is faster.
      LANES:
        - when: device.warp_size == 1
          then: clamp(prev_pow2(max(min(64 * device.units / M, N / ITEMS), 1)), 1, 64)
      ITEMS:
        - when: device.warp_size == 1 and N >= 32
          then: 8
      BLOCK:
        - when: device.warp_size == 1
          then: 64
  rowwise_across:
    params:
      BLOCK: 64
      LANES: clamp(prev_pow2(max(min(64 * device.units / M, N / ITEMS), 1)), 1, 64)
