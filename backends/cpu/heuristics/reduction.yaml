version: 1
kernels:
  cpu_reduce:
    params:
      # Whichever way fills the vectors. If both do, the way that memory runs.
      ROWS: M == 1 or (K >= 32 and (INNER < 8 or (ALONG and RUN >= 16)))
      # It decides where sums are split, so it ignores the number of cores: the bits are the same with any.
      CHUNK: clamp(prev_pow2(M * K / 64), 32768, 262144)
