# The calls that were measured to be no slower than PyTorch's, and so are served by default.
version: 1
serve:
  ops:
    # PyTorch's matrix product takes one instruction for each term to our two, but several more passes.
    cdist: not MATMUL or K <= (8 if dtype == f32 else 0) or TERMS <= 1_048_576
    cdist_backward: true
    select_scatter: true
    argmax: &long_rows NUMEL >= 32768 and ROWS and LENGTH >= 1000 and (dtype == f32 or dtype == bf16)
    argmin: *long_rows
    sort: *long_rows
    topk:
      - when: K > 64
        then: false
      - *long_rows
    cumsum: NUMEL >= 32768 and ROWS and LENGTH >= 1000 and dtype == bf16
