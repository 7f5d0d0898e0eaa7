# The calls that were measured to be no slower than PyTorch's, and so are served by default.
version: 1
serve:
  ops:
    # PyTorch's matrix product is as fast as ours, and faster on clusters, but takes several more passes over the rows.
    cdist: not MATMUL or TERMS <= 1_048_576 or dtype == f32 and (K <= 8 or min(M, N) <= 32 and not GRADIENT)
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
