version: 1
kernels:
  cdist:
    params:
      # 8 x 8 sums a thread need the registers that f64 would not leave.
      TILE:
        - when: itemsize < 8 and min(M, N) > 64 and BATCH * cdiv(M, 128) * cdiv(N, 128) * max(K / 512, 1) >= device.units * 7 / 8
          then: 128
