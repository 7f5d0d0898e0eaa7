version: 1
kernels:
  cublaslt:
    params:
      # An algorithm with a workspace costs the host an allocation and often a second launch. That is more than a
      # small product on the tensor cores could gain.
      WORKSPACE_MIB:
        - when: itemsize == 2 and K <= 3072 and BATCH * M * N <= 536870912 / max(K, 1)
          then: 0
        - 32
      # Whether it takes a matrix by one vector, along the rows of both. The portable kernel streams a large one faster.
      GEMV: K < 1024 or max(M, N) < 1024 or itemsize != 2
      # Whether it takes a product whose lines are not all aligned to 16 bytes.
      UNALIGNED: true
