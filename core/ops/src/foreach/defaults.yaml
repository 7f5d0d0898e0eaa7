# N is the elements of all the tensors, and TENSORS how many operands are read.
version: 1
kernels:
  foreach:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 512)
      ITEMS: 1
  foreach_reduce:
    params:
      BLOCK: clamp(prev_pow2(device.max_threads), 64, 256)
      ITEMS: 8
