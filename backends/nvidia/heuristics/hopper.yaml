# Found on an H100 and an H200, by `gemcut tune` and by sweeps. A winner is kept only if it wins on nearby shapes too.
version: 1
arch: sm_90
# cuBLAS has no wgmma kernel for lines that are not aligned, such as GPT-2's logits.
serve:
  families:
    matmul:
      - when: itemsize == 2 and UNALIGNED >= 512 and NUMEL >= 2_097_152
        then: true
kernels:
  cublaslt:
    params:
      UNALIGNED:
        - when: itemsize == 2 and min(M, min(N, K)) >= 512 and BATCH * max(M, N) * K >= 2_097_152
          then: 0
  cdist:
    params:
      # A whole stage of powers would not fit in the instruction cache.
      UNROLL:
        - when: K >= 128 and not POWERS
          then: 16
      # With few features a block is mostly latency, which only other blocks can hide.
      RESIDENT:
        - when: itemsize < 8 and TILE <= 64
          then: 4 if K <= 32 else 3 if K >= 64 and K < 128 and not POWERS else 2
      # Larger tiles with their features split beat smaller ones, if they add little padding and still fill the device.
      # Fewer than four are split into so many parts that p=2 can lose.
      TILE:
        - when: >-
            not POWERS and itemsize < 8 and min(M, N) >= 64 and BATCH * cdiv(M, 64) * cdiv(N, 64) >= 4
            and 3 * cdiv(M, 64) * cdiv(N, 64) <= cdiv(M, 32) * cdiv(N, 32)
            and BATCH * cdiv(M, 64) * cdiv(N, 64) * max(K / 512, 1) < device.units
            and BATCH * cdiv(M, 64) * cdiv(N, 64) * (K / 256) >= device.units * 7 / 8
          then: 64
      # Few very long rows that vectors fit gain less from more parts than it costs to add them up.
      SPLITS:
        - when: not TILED and K >= 524288 and K % 4 == 0
          then: clamp(prev_pow2(min(K / 8192, 4 * device.units / (BATCH * M * N))), 1, 128)
  # A great many short rows that vectors do not fit are better read as columns.
  reduce:
    params:
      ROWS:
        - when: itemsize == 2 and ALONG and K < 16 and K != 8 and M >= 4096 * device.units
          then: 0
  # Only two of the larger blocks fit on an SM, so more rows than that would take a second wave.
  reduce_rows:
    params:
      BLOCK:
        - when: M > 2 * device.units
          then: 256
  # Rows of 2 and 4 lose by this.
  reduce_columns:
    params:
      BLOCK:
        - when: &tiny itemsize == 2 and K == 3 and VEC == 4 and M >= 4096 * device.units
          then: 64
      ITEMS:
        - when: *tiny
          then: 1
  rowwise:
    params:
      # A row this wide is then read once, or leaves room for a second block.
      ITEMS:
        - when: TENSORS == 1 and VEC > 1 and N > 3072 and N <= 8192 and M >= (1 if itemsize == 2 else 4) * device.units
          then: 8
      LANES:
        # A row that is split has blocks enough, and small ones spread better.
        - when: N * VEC > 65536 and M < device.units
          then: 256
        - when: TENSORS == 2 and VEC > 1 and N > 3072
          then: 1024
  # In cat and in a transposition, small blocks keep the writes to one line of memory close together in time.
  cat:
    params:
      BLOCK: 64
  pointwise_transposed:
    params:
      ACROSS:
        - when: ALIGNED and itemsize == 4
          then: 4
        # Without vectors, it takes more threads side by side to write whole sectors.
        - when: not ALIGNED and (itemsize == 2 or itemsize == 4)
          then: 16
  # For a small k. Few items, in no more threads than it takes to keep memory busy, make the sorting networks cheap.
  # Many lines whose entries take one word do better with the default.
  sort:
    params:
      BLOCK:
        - when: &few >-
            K <= 64 and N >= 32 * K and (N >= 32768 or LINES * N >= 16384 * device.units)
            and (itemsize > 2 or N > 65536 or LINES < 2 * device.units)
          then: 64 if N <= 256 else 128
      ITEMS:
        - when: *few
          then: 4
      LANES:
        - when: *few
          then: >-
            max(clamp(next_pow2(cdiv(400 * device.units, LINES)), 2, 128 if LINES <= 32 else 64),
            min(next_pow2(max(K, 16)), prev_pow2(max(N / 32, 1))))
      SPLITS:
        - when: *few
          then: >-
            clamp(prev_pow2(max(min((4 if LINES <= 32 else 8) * device.units / LINES, N / max(100 * K, 4096)), 1)), 1, 1024)
      PREFILTER:
        - when: K <= 4 and N >= 32 * K and itemsize == 4 and LINES >= 256 * device.units
          then: 1
  scan_rows:
    params:
      # Instructions bound the half types, and with many blocks, smaller ones wait less at their barriers.
      BLOCK:
        - when: VEC == 8 and (LINES >= 16 * device.units or (LINES < device.units and LINES * N >= 16384 * device.units))
          then: 128
      # With a few blocks or less for each SM, only a larger tile puts more bytes in flight.
      ITEMS:
        - when: VEC == 8 and N >= 16384 and LINES >= device.units and LINES <= 4 * device.units
          then: 4
  scan_columns:
    params:
      BLOCK:
        - when: &unvectorized VEC == 1 and itemsize <= 4 and N >= 1024 and LINES >= 32 and LINES <= 32 * device.units
          then: 512
      ITEMS:
        - when: *unvectorized
          then: 16
        - when: VEC == 8 and N >= 1024 and LINES < 32 * VEC * device.units
          then: 8
  gather:
    params:
      ITEMS:
        - when: BYTES <= 4 and N >= 32768 * device.units
          then: 8
  pointwise:
    params:
      BLOCK:
        - when: not FLAT and itemsize == 2
          then: 64
  randn:
    params:
      ITEMS:
        - when: N >= 131072 * device.units
          then: 16
