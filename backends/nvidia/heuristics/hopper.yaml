# Measured on an H100.
version: 1
arch: sm_90
kernels:
  cdist:
    params:
      # A whole stage of powers would not fit in the instruction cache.
      UNROLL:
        - when: K >= 128 and not POWERS
          then: 16
      # With few features a block is mostly latency, which only other blocks can hide.
      RESIDENT:
        - when: itemsize < 8 and TILE <= 64
          then: 4 if K <= 32 else 2
  # In cat and in a transposition, small blocks keep the writes to one line of memory close together in time.
  cat:
    params:
      BLOCK: 64
  pointwise_turned:
    params:
      ACROSS:
        - when: ALIGNED and itemsize == 4
          then: 4
  # Few of many are kept. Small hands, in no more threads than it takes to keep memory busy, make the networks cheap.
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
  # With a block or less for each unit, only a larger tile puts more bytes in flight.
  scan_columns:
    params:
      BLOCK:
        - when: &narrow PACK == 1 and itemsize <= 4 and N >= 1024 and LINES >= 32 and LINES <= 32 * device.units
          then: 512
      ITEMS:
        - when: *narrow
          then: 16
        - when: PACK == 8 and N >= 1024 and LINES < 32 * PACK * device.units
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
