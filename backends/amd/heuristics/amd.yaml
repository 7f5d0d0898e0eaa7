# Every AMD chip. This follows from what hiprtc reports, and is not timed.
version: 1
kernels:
  cdist:
    params:
      # With wavefronts of 32 a lane has 256 registers, from which f64 spills in a larger tile or a longer loop.
      TILE:
        - when: itemsize == 8 and device.warp_size == 32
          then: 32 if min(M, N) > 16 else 16
      UNROLL:
        - when: itemsize == 8 and device.warp_size == 32
          then: 1
