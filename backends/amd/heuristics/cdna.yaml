# Wavefronts of 64. These follow from the chips' published register and memory sizes, and are not measured.
version: 1
arch: [gfx90a, gfx942]
kernels:
  cdist:
    params:
      # A lane has 512 registers, which hold 8 x 8 sums and their totals.
      TILE:
        - when: itemsize < 8 and min(M, N) > 64 and BATCH * cdiv(M, 128) * cdiv(N, 128) >= 2 * device.units
          then: 128
  select_scatter:
    params:
      BLOCK: 4 * device.warp_size
      ITEMS: 4
  randn:
    params:
      BLOCK: 4 * device.warp_size
  matmul_units:
    params:
      USE: HALF and max(M, N) >= 16 and K >= 16
