# Wavefronts of 32. These follow from the chips' published register and memory sizes, and are not measured.
version: 1
arch: [gfx1100, gfx1101, gfx1102]
kernels:
  select_scatter:
    params:
      BLOCK: 8 * device.warp_size
      ITEMS: 2
  randn:
    params:
      BLOCK: 8 * device.warp_size
  matmul_units:
    params:
      USE: HALF and max(M, N) >= 16 and K >= 16
