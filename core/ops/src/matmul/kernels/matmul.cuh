// What the product kernels share. When the depth is split, each split's sums are written as further batches, with
// alpha at 1 and beta at 0, and matmul_merge finishes them.

struct Place {
  Index batch, row, column;
};

// The place of the result at `position` in row-major order.
GC_INLINE Place place_of(const Params& p, Index position) {
  const Index column = gc_divide(position, p.columns), row = gc_divide(position, p.rows);
  return {position, row, column};
}

GC_INLINE void finish(const Params& p, Place at, Acc sum) {
  sum *= p.alpha;
  if (p.beta != 0)
    sum += p.beta *
           gc_cast<Acc>(p.addend[at.batch * p.addend_batch + at.row * p.addend_row + at.column * p.addend_column]);
  p.out[at.batch * p.out_batch + at.row * p.out_row + at.column * p.out_column] = gc_cast<Out>(sum);
}
