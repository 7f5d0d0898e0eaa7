version: 1
kernels:
  scan_rows:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 2 if VEC == 8 else 4
      # The fewest that take a row in one tile.
      LANES:
        - first_of: [1, 4, 16, 64, 256]
          where: LANES * ITEMS * VEC >= N or LANES == 256
      # Splitting costs a launch and a second read, so it waits until some compute units would be idle for several
      # tiles.
      SPLITS:
        - when: LINES >= device.units or N <= 4 * LANES * ITEMS * VEC
          then: 1
        - clamp(next_pow2(cdiv(16 * device.units, LINES)), 1, 4096)
  scan_columns:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 8 if VEC == 1 else 4
      # Threads share a column only as far as it takes to fill the device.
      ACROSS:
        - when: N <= 16 or LINES >= 512 * VEC * device.units
          then: BLOCK
        - when: LINES >= 32 * VEC * device.units or (VEC == 1 and LINES >= 32)
          then: 32
        - 4
      SPLITS:
        - when: LINES > ACROSS * VEC * device.units * 3 / 4 or N * ACROSS <= 8 * BLOCK * ITEMS
          then: 1
        - clamp(next_pow2(cdiv(8 * device.units, cdiv(LINES, ACROSS * VEC))), 1, 4096)
  scan_short:
    params:
      # One thread takes long over a row, so there must be rows for many.
      USE: M >= 32 * device.units
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 128)
      ITEMS: 4
