// attention, a block for each query of each head. Each group of LANES threads takes every GROUPS-th key, spread over
// its registers, and keeps an online softmax; the groups' sums are merged at the end. Every query reads all of its keys
// and values, so the latency of those loads bounds a few queries, and the caches' bandwidth bounds many.

constexpr int GROUPS = THREADS / LANES;
// The keys that a group has in flight.
constexpr int DEPTH = ITEMS * VEC * sizeof(T) <= 16 ? 4 : 2;

// A thread's part of a row: vector `item` starts at column `column_of(item)`.
struct Part {
  Vector<T, VEC> at[ITEMS];
};

GC_INLINE int column_of(int item) { return (item * LANES + threadIdx.x % LANES) * VEC; }

// Zeros stand for what is past `size`.
GC_INLINE Part load_part(const T* row, Index stride, Index size) {
  Part part = {};
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    if (column_of(item) < size) part.at[item] = gc_load<VEC>(row + column_of(item) * (VEC > 1 ? 1 : stride));
  return part;
}

GC_INLINE Acc minus_infinity() { return gc_bit_cast<f32>(0xff800000u); }

template <class Mask> GC_INLINE Acc bias_of(Mask mask) {
  if constexpr (Same<Mask, bool8>::value) return mask ? 0 : minus_infinity();
  else return gc_cast<Acc>(mask);
}

// e^(score - largest), which is 0 rather than NaN while no key has been seen.
GC_INLINE Acc weight_of(Acc score, Acc largest) { return score == minus_infinity() ? 0 : gc_fast_exp(score - largest); }

GC_KERNEL(attention) {
  Index batch = GC_BLOCK;
  const Index row = gc_divide(batch, p.queries), head = gc_divide(batch, p.heads);
  Index key_head = head;
  gc_divide(key_head, p.group);
  const T* const query_row = p.query + batch * p.query_batch + head * p.query_head + row * p.query_row;
  const T* const keys = p.key + batch * p.key_batch + key_head * p.key_head;
  const T* const values = p.value + batch * p.value_batch + key_head * p.value_head;
  const auto* const mask = p.mask + batch * p.mask_batch + head * p.mask_head + row * p.mask_row;
  const Index end = p.is_causal ? gc_min(p.keys, row + 1) : p.keys;

  Vector<Acc, VEC> query[ITEMS], sums[ITEMS] = {};
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) GC_UNROLL
    for (int i = 0; i < VEC; ++i) {
      const Index column = column_of(item) + i;
      query[item].at[i] = column < p.key_size ? gc_cast<Acc>(query_row[column * p.query_column]) : 0;
    }
  const auto add = [](Acc a, Acc b) { return a + b; };
  Acc largest = minus_infinity(), total = 0;

  for (Index first = 0; first < end; first += GROUPS * DEPTH) {
    Part key[DEPTH], value[DEPTH];
    Acc scores[DEPTH];
    GC_UNROLL for (int k = 0; k < DEPTH; ++k) {
      // Past the end it loads the last key again, so that no load waits behind a branch.
      const Index wanted = first + k * GROUPS + (Index)(threadIdx.x / LANES), at = gc_min(wanted, end - 1);
      key[k] = load_part(keys + at * p.key_row, p.key_column, p.key_size);
      value[k] = load_part(values + at * p.value_row, p.value_column, p.value_size);
      const Acc bias = HAS_MASK ? bias_of(mask[at * p.mask_column]) : 0;
      scores[k] = wanted < end ? bias : minus_infinity();
    }
    const Acc before = largest;
    GC_UNROLL for (int k = 0; k < DEPTH; ++k) {
      Acc dot = 0;
      GC_UNROLL for (int item = 0; item < ITEMS; ++item) GC_UNROLL
        for (int i = 0; i < VEC; ++i) dot += query[item].at[i] * gc_cast<Acc>(key[k].at[item].at[i]);
      dot = reduce_lanes<LANES>(dot, add);
      if (scores[k] != minus_infinity()) scores[k] += dot * p.scale;
      largest = gc_max(largest, scores[k]);
    }
    const Acc shrink = weight_of(before, largest);
    total *= shrink;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) GC_UNROLL
      for (int i = 0; i < VEC; ++i) sums[item].at[i] *= shrink;
    GC_UNROLL for (int k = 0; k < DEPTH; ++k) {
      if (scores[k] == minus_infinity()) continue;
      const Acc weight = gc_fast_exp(scores[k] - largest);
      total += weight;
      GC_UNROLL for (int item = 0; item < ITEMS; ++item) GC_UNROLL
        for (int i = 0; i < VEC; ++i) sums[item].at[i] += weight * gc_cast<Acc>(value[k].at[item].at[i]);
    }
  }

  const int groups = GROUPS, lanes = LANES;
  const Acc overall = reduce_strided_group(largest, groups, lanes, [](Acc a, Acc b) { return gc_max(a, b); });
  const Acc shrink = weight_of(largest, overall);
  total = reduce_strided_group(total * shrink, groups, lanes, add);
  T* const out = p.out + batch * p.out_batch + head * p.out_head + row * p.out_row;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    GC_UNROLL for (int i = 0; i < VEC; ++i)
      sums[item].at[i] *= shrink;
    const auto merged = reduce_strided_group(sums[item], groups, lanes, [](Vector<Acc, VEC> a, Vector<Acc, VEC> b) {
      GC_UNROLL for (int i = 0; i < VEC; ++i)
        a.at[i] += b.at[i];
      return a;
    });
    if (threadIdx.x >= LANES || column_of(item) >= p.value_size) continue;
    GC_UNROLL for (int i = 0; i < VEC; ++i)
      out[(column_of(item) + i) * p.out_column] = gc_cast<T>(total == 0 ? Acc(0) : merged.at[i] / total);
  }
}
