# For the architectures that have mma.sync and cp.async. Only sm_90 has been measured, and it has its own sizes.
version: 1
arch: [sm_80, sm_86, sm_87, sm_88, sm_89, sm_90, sm_100, sm_101, sm_103, sm_110, sm_120, sm_121]
kernels:
  matmul_units:
    params:
      # For TF32 the factors are first split, which pays only if each value is used many times.
      USE: HALF and K >= 16 and (max(M, N) >= 16 if itemsize == 2 else min(M, N) >= 64)
      ROWS: 128 if BATCH * cdiv(M, 128) * cdiv(N, 128) >= device.units and M > 64 and N > 64 else 64
      COLUMNS: clamp(next_pow2(N), 16, ROWS)
      # A warp with two slabs loads each fragment of the right factor half as often.
      SLABS: 2 if ROWS >= 128 else 1
