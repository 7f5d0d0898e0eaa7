# Only BLOCK and ITEMS are compiled in, and no rule for them reads a size.
version: 1
kernels:
  gather:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 128)
      ITEMS: 2 if BYTES == 16 else 4
  scatter_start:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 256)
      ITEMS: 4
      WAVES: 32
  scatter:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 256)
      # A block starts its share quickly only if that is whole rows.
      FUSED: RUN >= 8 or BATCH * SLOTS * COLUMNS <= 262144
      WIDTH: min(next_pow2(COLUMNS), prev_pow2(clamp(COLUMNS / (4 * device.units), 64, 1024)))
      GROUP: prev_pow2(clamp(min(512 / LIST, 2048 / SLOTS if FUSED else 512) / WIDTH, 1, 2048))
      # Enough blocks to fill the device, if each still has a word for every thread.
      PARTS: >-
        prev_pow2(clamp(min(8 * device.units / (cdiv(BATCH, GROUP) * cdiv(COLUMNS, WIDTH)),
        max(LIST, FUSED * SLOTS / 4) * GROUP * WIDTH / 128), 1, 1024))
  scatter_segments:
    params:
      # Past 2,048 entries, a block of `scatter` stores its sums on the way, and so rounds a half type more than once.
      # One of its threads also adds all of a slot's entries.
      USE: LIST > (2048 if itemsize == 2 or LIST >= 32 * SLOTS else 8192)
      BLOCK: clamp(prev_pow2(device.max_threads), 32, 128)
      # Enough threads to fill the device twice.
      SPAN: clamp(prev_pow2(max(BATCH * LIST * COLUMNS / (4096 * device.units), 1)), 16, 256)
