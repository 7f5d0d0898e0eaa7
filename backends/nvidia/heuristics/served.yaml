# The calls that are no slower than PyTorch's, and so are served by default. They were measured on sm_90 (H100 and
# H200) against PyTorch 2.11, and are assumed to hold on NVIDIA's other architectures.
version: 1
serve:
  families:
    channel_norm: true
    copy: true
    distance: true
    foreach: true
    indexing: true
    # But for one row, the portable kernel would lose, even where PyTorch first copies a tensor.
    matmul: BLAS and OVERRIDE or GEMV >= 1024 and itemsize == 2
    optimizer: true
    pointwise: true
    random: true
    reduction: true
    rowwise: true
    scan: true
    sort: true
    spatial: true
  ops:
    # cuDNN is faster but for large depthwise filters.
    convolution: >-
      DEPTHWISE and CHANNELS_LAST and CHANNELS % 2 == 0 and itemsize <= 4 and STRIDE <= 2 and WIDTH >= 7
      and TAPS >= 25 and TAPS <= 49 and NUMEL >= 4_194_304
    convolution_backward: >-
      DEPTHWISE and CHANNELS_LAST and CHANNELS % 2 == 0 and itemsize <= 4 and STRIDE <= 2 and WIDTH >= 28
      and TAPS >= 25 and TAPS <= 49 and NUMEL >= 16_777_216
    # PyTorch has cuBLAS's own routines for vectors.
    mv: false
    addmv: false
    dot: false
    # Past this, PyTorch's launches, which hold more tensors than ours, are fewer.
    cat: TENSORS <= 32
    # In the half types instructions bound it, and PyTorch's kernel is a little faster.
    pow: NUMEL < 1_048_576 or not HALF_EXPONENT
    # An index into the flattened tensor is sought in row-major order, which is slow if its memory runs another way.
    argmax: &position not TRANSPOSED or NUMEL <= 16384
    argmin: *position
    # PyTorch reads a lone vector once. We read it twice, the second time from cache up to 32 MiB. It loses that lead
    # when it must first convert the input, and in small types, whose bytes do not bound it.
    cumsum: &scan not VECTOR or NUMEL * itemsize <= 33_554_432 or itemsize < 4 or CONVERTS
    cumprod: *scan
    # Our passes grow with the length, and those of PyTorch's radix sort with the bytes in a key.
    sort: LENGTH <= (itemsize * 65536 if LENGTH == NUMEL else 524_288)
    # PyTorch selects by radix, whose cost does not grow with k.
    topk: K <= 128 or LENGTH <= 2048 or NUMEL <= 65536
    # PyTorch's atomics beat a scan of long lists of short rows, and a thread that adds very many rows alone.
    scatter: &scatter >-
      LENGTH < 32 * (SLOTS + 1)
      and ((LENGTH <= 16384 and INDICES <= 65536 if SORTS else LENGTH <= 1024 and INDICES <= 16384)
      or COLUMNS >= 256 and LENGTH <= 65536)
    scatter_add: *scatter
    index_add: *scatter
    index_copy: *scatter
    index_fill: *scatter
    index_put: *scatter
    embedding_dense_backward: *scatter
    cdist:
      # PyTorch's matrix product takes one instruction for each term to our two, but several more passes and launches.
      - when: not MATMUL or (K <= 128 or TERMS <= 268_435_456 if dtype == f32 else K <= 8 or TERMS <= 33_554_432)
        then: true
      # The calls that tensor cores take both forward and backward.
      - dtype == f32 and not BATCHED and not TF32 and K <= 6144 and min(M, N) >= 256 and M <= 268_435_456 / N
