# BATCH is the groups. For the result, M is the positions of all images, N a group's filters and K a filter's terms.
# For the weight's gradient, M is the filters, N their terms and K the positions.
version: 1
kernels:
  convolution:
    params:
      ROWS: 64
      COLUMNS: clamp(next_pow2(N), 16, 64)
      STAGES: 3
      SLABS: 1
      RESIDENT: 1
  convolution_weight:
    params:
      ROWS: clamp(next_pow2(M), 16, 64)
      COLUMNS: clamp(next_pow2(N), 16, 64)
      STAGES: 3
      SLABS: 1
      RESIDENT: 1
      # The sums are few and long, so only splitting them fills the device.
      SPLITS: clamp(prev_pow2(min(K / 256, 2 * device.units / (BATCH * cdiv(M, ROWS) * cdiv(N, COLUMNS)))), 1, 256)
  # BATCH is the filters of all images, M and N the sides of a result, and FOR_WEIGHT whether it is the weight's gradient.
  # MOST_VEC is how many neighbouring filters the layouts let a thread take.
  depthwise:
    params:
      # A longer strip spends less of its time on opening and closing rows, but there must be enough to fill the device.
      DOWN: clamp(prev_pow2(max(BATCH / VEC * M * cdiv(N, ACROSS) / (256 * device.units), 1)), 16, 64)
      # Filters share the cost of finding their addresses, but each takes registers for its taps.
      VEC: 1 if itemsize == 8 or TAPS > 49 else min(MOST_VEC, 2)
      ACROSS: clamp(next_pow2(N), 1, 8 if itemsize < 8 and (VEC == 1 or TAPS <= 9 or N >= 48) else 4)
      RESIDENT: 2 if itemsize < 8 else 1
