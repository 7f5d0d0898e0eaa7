# As on NVIDIA, and not measured. gfx90a is left out, since its matrix cores flush subnormal f16.
version: 1
arch: [gfx942, gfx1100, gfx1101, gfx1102]
kernels:
  cdist_by_products:
    params:
      USE: >-
        K >= 24 and min(M, N) > 64 and SPLITS * BATCH * M * N >= 262144
        and BATCH * M * N / 1024 * K >= 655360 and M * N / 1024 * K >= 16384
