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
  sort:
    params:
      # With many long lines and few to keep, most of the work is reading.
      BLOCK:
        - when: K <= 16 and N >= 1024 and LINES >= 8 * device.units
          then: 64
      ITEMS:
        - when: K <= 16 and N >= 1024 and LINES >= 8 * device.units
          then: 4
  randn:
    params:
      ITEMS:
        - when: N >= 131072 * device.units
          then: 16
