# M results of K elements each. LANES, ACROSS and SPLITS are read at run time, so they cost no compile.
version: 1
consts:
  # The threads on each compute unit that keep memory busy, and are all resident at once.
  BUSY: 1024
  # A second launch costs about as much as this many iterations of a thread's loop.
  LAUNCH: 8
kernels:
  reduce:
    params:
      # Very short rows are read as columns, several to a thread.
      ROWS: M == 1 or (ALONG and RUN >= 8)
      PEEL: K * itemsize >= 512
  reduce_rows:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 512 if K >= 2048 * VEC and M < 4 * device.units else 256)
      ITEMS: 8 if VEC == 1 else 4
      # Left to itself, NVRTC saves registers by waiting for one load before it starts the next.
      RESIDENT: min(BUSY / BLOCK, 4)
      # Two iterations each, but enough lanes to read whole sectors, and more if the device would be idle.
      LANES: >-
        clamp(max(max(prev_pow2(K / (2 * ITEMS * VEC)), min(prev_pow2(K / (max(ITEMS - 2, 1) * VEC)), 8)),
        min(next_pow2(cdiv(K, ITEMS * VEC)), prev_pow2(BUSY * device.units / M))), 1, BLOCK)
      SPLITS:
        - when: K <= LAUNCH * ITEMS * VEC * LANES
          then: 1
        - clamp(prev_pow2(min(K / (ITEMS * VEC * LANES), BUSY * device.units / (M * LANES))), 1, 1024)
  reduce_columns:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 4
      RESIDENT: min(BUSY / BLOCK, 4 if VEC * STATE <= 80 else 2)
      ACROSS:
        # A small call takes tiles of few columns, so that one launch has many blocks of few iterations.
        - when: K <= LAUNCH * ITEMS * BLOCK / 2 and M * K <= 65536 * device.units / itemsize
          then: >-
            max(min(next_pow2(cdiv(INNER, VEC)), clamp(prev_pow2(M / (VEC * device.units)), 2, 32)),
            BLOCK / next_pow2(cdiv(max(K, 1), ITEMS)))
        - max(min(next_pow2(cdiv(INNER, VEC)), 32), BLOCK / prev_pow2(max(K / (4 * ITEMS), 1)))
      SPLITS:
        - when: K <= LAUNCH * ITEMS * BLOCK / ACROSS
          then: 1
        - >-
          clamp(prev_pow2(min(K * ACROSS / (2 * ITEMS * BLOCK),
          BUSY * device.units / (BLOCK * cdiv(M, VEC * ACROSS)))), 1, 1024)
  reduce_parts:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ACROSS: max(BLOCK / next_pow2(cdiv(K, 4)), 1)
