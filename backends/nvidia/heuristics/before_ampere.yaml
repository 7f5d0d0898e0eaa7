# These have no tensor cores that cdist can use, so it keeps only the first of its rules in served.yaml.
version: 1
arch: [sm_50, sm_52, sm_53, sm_60, sm_61, sm_62, sm_70, sm_72, sm_75]
serve:
  ops:
    cdist: not MATMUL or (K <= 128 or TERMS <= 268_435_456 if dtype == f32 else K <= 8 or TERMS <= 33_554_432)
