// The loss's gradient in one pass. A thread stores vectors of zeros, into which it first puts the entries of the rows
// that they meet, so fill bandwidth bounds it. Vectors run on from row to row, and any number of classes is as fast.

GC_COLD T gradient(const Params& p, Index row, Index chosen) {
  const Sum grad = -gc_cast<Sum>(p.grad[row * p.grad_stride]);
  return gc_cast<T>((p.reduction == MEAN ? grad / gc_cast<Sum>(*p.total) : grad) * weight_of(p, chosen));
}

GC_KERNEL(nll_loss_backward) {
  GC_NO_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index element = ((GC_BLOCK * ITEMS + item) * THREADS + (Index)threadIdx.x) * VEC;
    if (element >= p.count) return;
    Index row = element;
    const Index column = gc_divide(row, p.classes);
    T* to = p.out + (VEC > 1 ? element : row * p.row_stride + column * p.class_stride);
    Vector<T, VEC> vector = {};
    for (Index row_start = -column; row_start < VEC && row < p.rows; row_start += p.classes.value, ++row) {
      const Index chosen = class_of(p, load_target(p, row)), at = row_start + chosen;
      if (chosen < 0 || at < 0 || at >= VEC) continue;
      const T value = gradient(p, row, chosen);
      GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
        vector.at[lane] = lane == at ? value : vector.at[lane];
    }
    if (element + VEC <= p.count) {
      gc_store(to, vector);
      continue;
    }
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      if (element + lane < p.count) to[lane] = vector.at[lane];
  }
}
