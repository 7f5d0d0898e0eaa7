// Finds a block's rows, for both forward kernels.

struct Rows {
  const T *x1, *x2;
  Out* out;
  Index down, across, features;
};

// Decomposes `position` into a column and a row of the output, in steps of `side`, a split of the features and a batch.
GC_INLINE Rows locate(const Params& p, Index position, int side) {
  Index across = gc_divide(position, p.across) * side;
  Index down = gc_divide(position, p.down) * side;
  Index split = gc_divide(position, p.splits), first = split * p.span;
  Offsets<Index, 3> batch = gc_offsets(p.batch, position);
  return {p.x1 + (batch.of[0] + down * p.x1_row + first * p.x1_feature),
          p.x2 + (batch.of[1] + across * p.x2_row + first * p.x2_feature),
          p.out + (batch.of[2] + split * p.out_split + down * p.out_row + across * p.out_column),
          p.m - down,
          p.n - across,
          gc_min(p.span, p.k - first)};
}

// Whether a sum may have overflowed or underflowed, so that its pair must be recomputed with scaling.
GC_INLINE bool is_out_of_range(const Params& p, Acc sum) {
  return NORM != LARGEST && NORM != COUNT && !(sum >= p.lowest && sum <= p.highest);
}
