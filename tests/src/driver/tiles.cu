// Each thread checks its share of one use of the tile primitives against plain arithmetic, and writes the number of
// the first thing that it finds wrong, or 0. The constant CHECK chooses the use.

constexpr int ROWS = 16 * GC_WARPS, SIDE = 32, VEC = 8;

struct Shared {
  SharedTile<T, ROWS, SIDE> left;
  SharedTile<T, SIDE, ROWS> left_transposed;
  SharedTile<T, SIDE, SIDE> right, right_transposed;
  Vector<u16, VEC> copies[THREADS];
};

GC_INLINE int check_copies(Shared& shared, const u16* input) {
  // Each thread reads its neighbour's copy, which only the barrier shows it.
  const int other = threadIdx.x ^ 1;
  for (int i = 0; i < VEC; ++i) shared.copies[threadIdx.x].at[i] = 1;
  __syncthreads();
  gc_copy_async(shared.copies[threadIdx.x].at, input + threadIdx.x * VEC, threadIdx.x % (VEC + 1));
  gc_commit_copies();
  gc_await_copies<0>();
  __syncthreads();
  for (int i = 0; i < VEC; ++i) {
    const bool is_copied = i < other % (VEC + 1);
    if (shared.copies[other].at[i] != (is_copied ? input[other * VEC + i] : 0)) return is_copied ? 1 : 2;
  }
  return 0;
}

GC_INLINE int check_fragments() {
  constexpr int RUN = Fragments::RUN;
  u32 rows = 0;
  bool has_runs = true, has_columns = true;
  GC_UNROLL for (int slot = 0; slot < Fragments::ROWS; ++slot) {
    const u32 row = 1u << Fragments::row(gc_lane(), slot);
    u32 columns = 0;
    GC_UNROLL for (int value = 0; value < GC_VALUES; ++value) {
      if (gc_slot_of(value) != slot) continue;
      const int first = value - value % RUN;
      columns += 1u << gc_column_of(value);
      has_runs &= gc_slot_of(first) == slot && gc_column_of(first) % RUN == 0 &&
                  gc_column_of(value) == gc_column_of(first) + value % RUN;
    }
    has_columns &= gc_reduce_row(columns, [](u32 a, u32 b) { return a + b; }) == 0xffff;
    has_columns &= gc_reduce_row(row, [](u32 a, u32 b) { return a | b; }) == row;
    rows |= row;
  }
  GC_UNROLL for (int lanes = 1; lanes < GC_WARP; lanes *= 2)
    rows |= gc_shuffle_xor(rows, lanes);
  return rows != 0xffff ? 1 : !has_columns ? 2 : !has_runs ? 3 : 0;
}

// Small integers, so that every product is exact, with no symmetry for a wrong layout to hide behind.
GC_INLINE int left_at(int row, int term) { return (5 * row + 3 * term + row * term) % 17 - 8; }
GC_INLINE int right_at(int column, int term) { return (7 * column + term + column * term * term) % 19 - 9; }

typedef Sums<float, ROWS, SIDE> Results;

template <class Left, class Right> GC_INLINE bool multiplies(const Left& left, const Right& right) {
  Results sums = {};
  GC_FOR_EACH(sums, sum, slot, column) sum = column - gc_row(slot);
  gc_multiply(sums, left, right);
  gc_await_products<T, 0>(sums);
  bool is_right = true;
  GC_FOR_EACH(sums, sum, slot, column) {
    int expected = column - gc_row(slot);
    GC_NO_UNROLL for (int term = 0; term < SIDE; ++term)
      expected += left_at(gc_row(slot), term) * right_at(column, term);
    is_right &= sum == expected;
  }
  return is_right;
}

GC_INLINE int check_products(Shared& shared) {
  for (int at = threadIdx.x; at < ROWS * SIDE; at += THREADS) {
    const int row = at / SIDE, term = at % SIDE;
    *shared.left.at(row, term) = *shared.left_transposed.at(term, row) = gc_cast<T>((float)left_at(row, term));
  }
  for (int at = threadIdx.x; at < SIDE * SIDE; at += THREADS) {
    const int column = at / SIDE, term = at % SIDE;
    *shared.right.at(column, term) = *shared.right_transposed.at(term, column) =
        gc_cast<T>((float)right_at(column, term));
  }
  gc_commit_copies();
  gc_await_copies<0>();
  __syncthreads();
  Results values;
  GC_FOR_EACH(values, value, slot, term) value = left_at(gc_row(slot), term);
  Rounded<T, Results> rounded;
  rounded = values;
  const bool is_right[] = {multiplies(gc_factor(shared.left), gc_factor(shared.right)),
                           multiplies(gc_factor<true>(shared.left_transposed), gc_factor(shared.right)),
                           multiplies(gc_factor(shared.left), gc_factor<true>(shared.right_transposed)),
                           multiplies(rounded, gc_factor(shared.right))};
  return !is_right[0] ? 1 : !is_right[1] ? 2 : !is_right[2] ? 3 : !is_right[3] ? 4 : 0;
}

GC_KERNEL(tile_primitives) {
  GC_SHARED(Shared, shared);
  p.out[threadIdx.x] = CHECK == 0   ? check_copies(shared, (const u16*)p.input)
                       : CHECK == 1 ? check_fragments()
                                    : check_products(shared);
}
