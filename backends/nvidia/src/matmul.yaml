version: 1
kernels:
  cublaslt:
    params:
      # An algorithm with a workspace costs the host an allocation and often a second launch. That is more than a
      # small product on the tensor cores could gain.
      WORKSPACE_MIB:
        - when: itemsize == 2 and K <= 3072 and BATCH * M * N <= 536870912 / K
          then: 0
        - 32
