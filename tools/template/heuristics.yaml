# FILL IN: block sizes that suit your chip. What is not set here comes from Gemcut's defaults.
# `gemcut explain OP` shows each parameter and the rule that set it.
version: 1
kernels:
  select_scatter:
    params:
      BLOCK: 256
  cdist:
    params:
      TILE: 32
      UNROLL: 4
      LANES: 8 if K < 1024 else 128
  cdist_backward:
    params:
      FEATURES: 16
