version: 1
kernels:
  sort:
    params:
      # The larger block saves a launch.
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 512 if K > 2048 and K <= 4096 else 256)
      ITEMS: 8
      # Threads that share a line must merge what they kept, so they are only enough to fill the device and to read
      # whole sectors.
      LANES: clamp(next_pow2(cdiv(768 * device.units, LINES)), 8, BLOCK)
      # A second launch takes K entries from each part, and should have few tiles of them.
      SPLITS:
        - when: N <= 3 * BLOCK * ITEMS or LINES >= 2 * device.units
          then: 1
        - clamp(min(next_pow2(cdiv(4 * device.units, LINES)), prev_pow2(max(4096, N / 128) / K)), 8, 1024)
      # It pays when few of the groups are read again, and each thread has a few groups to read.
      PREFILTER: N / SPLITS >= 64 * K and N / SPLITS >= 32 * LANES
  # BYTES are those of a key. Each is a pass of three launches, where merging takes one for each doubling of the line.
  radix_sort:
    params:
      USE: K > 4096 and N >= 8192 * BYTES and LINES * N >= 32768 * BYTES
      ITEMS: 8 if LINES * N <= 2_097_152 or BYTES == 8 else 16
      RESIDENT: 3
