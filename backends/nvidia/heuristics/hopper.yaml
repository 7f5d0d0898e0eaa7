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
  randn:
    params:
      ITEMS:
        - when: N >= 131072 * device.units
          then: 16
