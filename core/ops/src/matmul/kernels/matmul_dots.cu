// Matrix products too thin for tiles, such as a matrix by a vector. LANES threads share the terms of one result.
// The larger factor is read about once, so memory bounds it.

GC_KERNEL(matmul_dots) {
  const Index position = GC_BLOCK * (THREADS / LANES) + (Index)(threadIdx.x / LANES);
  const int lane = threadIdx.x % LANES;
  const bool is_present = position < p.count;
  const Coordinates at = coordinates_of(p, position);
  Acc sum = 0;
  if (is_present) {
    Index split = at.batch;
    const Index batch = gc_divide(split, p.batches);
    const Index begin = split * p.span, end = begin + gc_min(p.span, p.depth - begin);
    const T* left = p.left + (batch * p.left_batch + at.row * p.left_row);
    const T* right = p.right + (batch * p.right_batch + at.column * p.right_column);
    _Pragma("unroll 8") for (Index k = begin + lane; k < end; k += LANES) {
      sum += gc_cast<Acc>(left[k * p.left_column]) * gc_cast<Acc>(right[k * p.right_row]);
    }
  }
  sum = reduce_lanes<LANES>(sum, [](Acc a, Acc b) { return a + b; });
  if (is_present && lane == 0) finish(p, at, sum);
}
