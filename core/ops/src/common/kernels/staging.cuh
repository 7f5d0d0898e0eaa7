// Dense rows that are too short and odd for vectors. A block moves a run of them to shared memory in vectors, works on
// them there, and moves them back.

template <class S> struct alignas(16) Run {
  S at[THREADS * ITEMS * 16 / sizeof(S)];
};

// Both addresses are aligned, and `count` elements fit in a Run.
template <class S> GC_INLINE void move_run(S* to, const S* from, int count) {
  constexpr int IN_VECTOR = 16 / sizeof(S);
  const int vectors = count / IN_VECTOR, left_over = vectors * IN_VECTOR + threadIdx.x;
  Vector<u32, 4> held[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const int vector = item * THREADS + threadIdx.x;
    if (vector < vectors) held[item] = ((const Vector<u32, 4>*)from)[vector];
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const int vector = item * THREADS + threadIdx.x;
    if (vector < vectors) ((Vector<u32, 4>*)to)[vector] = held[item];
  }
  if (left_over < count) to[left_over] = from[left_over];
}

// Calls rewrite(number, row) for each of this block's rows, a thread for each.
template <class S, class Rewrite>
GC_INLINE void rewrite_rows(const Params& p, const S* input, S* out, Rewrite rewrite) {
  __shared__ Run<S> run;
  const Index first = GC_BLOCK * p.rows_in_block;
  const int rows = gc_min(p.rows_in_block, p.count - first), width = p.width;
  move_run(run.at, input + first * width, rows * width);
  __syncthreads();
  GC_NO_UNROLL for (int row = threadIdx.x; row < rows; row += THREADS)
    rewrite(first + row, run.at + row * width);
  __syncthreads();
  move_run(out + first * width, (const S*)run.at, rows * width);
}
