# M rows of N vectors each, or across rows, M vectors of rows of N elements each.
version: 1
kernels:
  rowwise:
    params:
      ITEMS:
        - when: N <= 8
          then: 2
        - when: VEC == 1
          then: 4 if N <= 64 else 8
        # Widths such as 3072 and 5120 would leave much of a fourth vector idle.
        - 3 if N > 128 and N <= 1536 and 4 * N <= 3 * next_pow2(N) else 4
      # One short row would leave a thread with too few bytes in flight.
      ROWS:
        - when: VEC == 1
          then: prev_pow2(min(8 / ITEMS, 4))
        - 2 if N <= 8 else 1
      LANES: min(next_pow2(max(cdiv(N, ITEMS), 1)), 1024 / TENSORS, prev_pow2(device.max_threads))
      BLOCK: max(LANES, clamp(prev_pow2(device.max_threads), 64, 128))
      # A second launch pays only for long rows that leave compute units idle.
      SPLITS: &splits
        - when: N * VEC <= 65536 or M >= device.units
          then: 1
        - min(next_pow2(cdiv(2 * device.units, M)), 1024)
  # It reads along rows and writes across them, as a softmax over channels-last channels does.
  rowwise_transposed:
    params:
      ITEMS: 4 if N <= 16 or TENSORS > 1 else 8
      ROWS: 1
      # Few lanes leave a warp enough rows to write whole sectors. There are more only to fill the device.
      LANES: >-
        min(next_pow2(max(cdiv(N, ITEMS), 1)), max(itemsize, prev_pow2(max(256 * device.units / M, 1))),
        prev_pow2(device.max_threads), 256)
      BLOCK: max(LANES, clamp(prev_pow2(device.max_threads), 64, 128))
      SPLITS: *splits
  rowwise_across:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 4 if N <= 4 or (TENSORS > 1 and VEC > 1) else 8
      LANES:
        - when: N <= 32 * ITEMS
          then: next_pow2(max(cdiv(N, ITEMS), 1))
        # Fewer lanes make longer runs of memory, and more make more blocks.
        - max(8 if M * N >= 1048576 and not TRANSPOSED else 32, BLOCK / next_pow2(M))
      SPLITS:
        - when: N < 16 * LANES * ITEMS or M * LANES >= 4 * BLOCK * device.units
          then: 1
        - min(prev_pow2(max(min(8 * BLOCK * device.units / (M * LANES), N / (4 * LANES * ITEMS)), 1)), 256)
  # M rows of N elements.
  rowwise_short:
    params:
      # One thread takes long over a row, so there must be rows for many.
      USE: (N <= 64 or itemsize == 2) and M * N >= 8192 * device.units
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 128)
      ITEMS: 2 if N * itemsize <= 8 else 4
