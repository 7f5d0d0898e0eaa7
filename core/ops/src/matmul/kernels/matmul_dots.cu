// Matrix products too thin for tiles, such as a matrix by a vector. LANES threads share the terms of one result.
// The larger factor is read about once, so memory bounds it. With a VEC above 1, each factor's terms are aligned
// vectors, and the right one is a single column.

template <class S> GC_INLINE Acc dot_of_vectors(const S* left, const S* right, Index begin, Index end) {
  constexpr int STEP = LANES * VEC;
  Acc sums[ITEMS] = {}, sum = 0;
  GC_NO_UNROLL for (Index first = begin; first < end; first += ITEMS * STEP) {
    Vector<u32, 4> held[ITEMS];
    GC_UNROLL for (int i = 0; i < ITEMS; ++i)
      if (first + i * STEP < end) held[i] = gc_load_once((const Vector<u32, 4>*)(left + first + i * STEP));
    GC_UNROLL for (int i = 0; i < ITEMS; ++i) {
      if (first + i * STEP >= end) break;
      const auto a = gc_bit_cast<Vector<S, 16 / sizeof(S)>>(held[i]);
      const Vector<S, VEC> b = gc_load<VEC>(right + first + i * STEP);
      GC_UNROLL for (int j = 0; j < VEC; ++j)
        sums[i] += gc_cast<Acc>(a.at[j]) * gc_cast<Acc>(b.at[j]);
    }
  }
  GC_UNROLL for (int i = 0; i < ITEMS; ++i)
    sum += sums[i];
  return sum;
}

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
    if constexpr (VEC > 1) {
      sum = dot_of_vectors(left, right, begin + lane * VEC, end);
    } else {
      _Pragma("unroll 8") for (Index k = begin + lane; k < end; k += LANES) {
        sum += gc_cast<Acc>(left[k * p.left_column]) * gc_cast<Acc>(right[k * p.right_row]);
      }
    }
  }
  sum = reduce_lanes<LANES>(sum, [](Acc a, Acc b) { return a + b; });
  if (is_present && lane == 0) finish(p, at, sum);
}
