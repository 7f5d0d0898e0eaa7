// What the product kernels share. When the depth is split, each split's sums are written as further batches, with
// alpha at 1, beta at 0 and no epilogue, and matmul_merge finishes them.

struct Coordinates {
  Index batch, row, column;
};

// The coordinates of the result at `position` in row-major order.
GC_INLINE Coordinates coordinates_of(const Params& p, Index position) {
  const Index column = gc_divide(position, p.columns), row = gc_divide(position, p.rows);
  return {position, row, column};
}

namespace formula {
GC_INLINE Acc epilogue(Acc input) { return EPILOGUE; }
} // namespace formula

GC_INLINE void finish(const Params& p, Coordinates at, Acc sum) {
  sum *= p.alpha;
  if (p.beta != 0)
    sum += p.beta *
           gc_cast<Acc>(p.addend[at.batch * p.addend_batch + at.row * p.addend_row + at.column * p.addend_column]);
  p.out[at.batch * p.out_batch + at.row * p.out_row + at.column * p.out_column] = gc_cast<Out>(formula::epilogue(sum));
}
