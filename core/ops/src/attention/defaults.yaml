# HEADS counts the key heads of all batches. M is the rows that share one, N the keys, and K the padded size of a head.
version: 1
kernels:
  attention:
    params:
      ROWS: clamp(next_pow2(M), 16, 64)
      STEP: 32
      SLABS: 1
      RESIDENT: 1
      # Splitting the keys costs a second launch, so it waits until the device would be half idle.
      SPLITS: clamp(prev_pow2(min(N / 256, 2 * device.units / (HEADS * cdiv(M, ROWS)))), 1, 256)
  attention_for_queries:
    params:
      ROWS: clamp(next_pow2(M), 16, 64)
      STEP: 32
      SLABS: 1
      RESIDENT: 1
  attention_for_keys:
    params:
      ROWS: clamp(next_pow2(N), 16, 64)
      STEP: 32
      SLABS: 1
      RESIDENT: 1
