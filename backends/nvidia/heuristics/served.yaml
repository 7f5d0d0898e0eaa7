# The calls that are no slower than PyTorch's, and so are served by default. They were measured on sm_90 (H100 and
# H200) against PyTorch 2.11, and are assumed to hold on NVIDIA's other architectures.
version: 1
serve:
  families:
    channel_norm: true
    copy: true
    distance: true
    # Our checks of a long list take longer than small tensors do.
    foreach: &lists NUMEL >= 1_048_576
    indexing: true
    # But for one row, the portable kernel would lose, even where PyTorch first copies a tensor.
    matmul: BLAS and OVERRIDE or GEMV >= 1024 and itemsize == 2
    optimizer: *lists
    pointwise: true
    random: true
    reduction: true
    rowwise: true
    scan: true
    sort: true
    spatial: true
  ops:
    # PyTorch takes a small row-major call in one launch, to our three.
    batch_norm_backward: NUMEL >= 4_194_304 or CHANNELS_LAST and PLANE > 1 and CHANNELS <= 1024
    group_norm: PLANE > 1
    # One thread reads all of a window.
    max_pool: TAPS <= 25
    avg_pool: TAPS <= 9
    upsample_nearest_backward: TAPS <= 16
    upsample_linear_backward: TAPS <= 16
    # cuDNN is faster but for large depthwise filters.
    convolution:
      # One tap is cuBLASLt's. Up to this size the others lose a fifth, which is less than a return to Python costs.
      - &in_graph
        when: >-
          GRAPH and CHANNELS_LAST and itemsize == 2 and GROUPS == 1
          and (TAPS == 1 and STRIDE == 1 or TERMS <= 34_359_738_368)
        then: true
      - >-
        DEPTHWISE and CHANNELS_LAST and CHANNELS % 2 == 0 and itemsize <= 4 and STRIDE <= 2 and WIDTH >= 7
        and TAPS >= 25 and TAPS <= 49 and NUMEL >= 4_194_304
    convolution_backward:
      - *in_graph
      - >-
        DEPTHWISE and CHANNELS_LAST and CHANNELS % 2 == 0 and itemsize <= 4 and STRIDE <= 2 and WIDTH >= 28
        and TAPS >= 25 and TAPS <= 49 and NUMEL >= 16_777_216
    # A few queries run as fast as on cuDNN, and a small call loses less than a return to Python would.
    attention: GRAPH and itemsize == 2 and K <= 128 and (M <= 64 or HEADS * K <= 4_294_967_296 / M / N)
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
    # PyTorch reads a lone vector once. We read it twice, the second time from cache if it fits. It loses that lead
    # when it must first convert the input, and in small types, whose bytes do not bound it.
    cumsum: &scan not VECTOR or NUMEL <= (8_388_608 if itemsize == 4 else 2_097_152) or itemsize < 4 or CONVERTS
    cumprod: *scan
    # Each byte of a key is a pass, in which we read the keys twice and PyTorch once.
    sort: itemsize < 8 or LENGTH <= 1_048_576
    # PyTorch selects by radix, whose cost does not grow with k.
    topk: K <= 128 or LENGTH <= 2048 or NUMEL <= 65536
    # PyTorch's atomics beat a sort of a long list, and a thread that adds very many rows alone.
    scatter: &scatter >-
      SORTS and LENGTH > 2048 or LENGTH < 32 * (SLOTS + 1)
      and (LENGTH <= 2048 and (COLUMNS >= 256 or SORTS and INDICES <= 65536) or LENGTH <= 1024 and INDICES <= 16384)
    index_copy: *scatter
    index_fill: *scatter
    embedding_dense_backward: *scatter
    # PyTorch rounds a half type's sum at each term, so that 600 ones make 256 in bf16. These are served at any speed.
    scatter_add:
      - &halves {when: dtype == f16 or dtype == bf16, then: true}
      - *scatter
    index_add:
      - *halves
      - {when: COLUMNS >= 16 and INDICES * COLUMNS >= 12_582_912, then: true}
      - *scatter
    index_put:
      - {when: SORTS and (dtype == f16 or dtype == bf16), then: true}
      - *scatter
    cdist:
      # PyTorch's matrix product takes one instruction for each term to our two, but several more passes and launches.
      - when: not MATMUL or (K <= 128 or TERMS <= 268_435_456 if dtype == f32 else K <= 8 or TERMS <= 33_554_432)
        then: true
      # With few rows on one side, those passes are most of its time.
      - when: min(M, N) <= 4 and (dtype == f32 or not GRADIENT)
        then: true
      # With a gradient, also the calls that tensor cores take both forward and backward.
      - >-
        dtype == f32 and not TF32
        and (not GRADIENT or min(M, N) <= 64 or not BATCHED and min(M, N) >= 256 and M <= 268_435_456 / N)
