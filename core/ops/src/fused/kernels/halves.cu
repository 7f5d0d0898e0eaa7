// A formula on pairs of elements half a row apart. A thread loads ITEMS vectors from each half of each argument and
// then stores its results, so bandwidth bounds it. The compiler drops the loads that a formula has no use for.

enum Formula { SILU_AND_MUL, SILU_AND_MUL_BACKWARD, ROTARY, ROTARY_BACKWARD };

struct Pair {
  T low, high;
};
template <class S> struct Vectors {
  Vector<S, VEC> low, high;
};

// By e^-|x|, which cannot overflow, so that the result reaches the subnormals.
GC_INLINE T sigmoid(T x) {
  const T exponential = gc_fast_exp(-gc_abs(x));
  return (x < 0 ? exponential : 1) * gc_fast_reciprocal(1 + exponential);
}

GC_INLINE Pair evaluate(Pair a, Pair b, Pair c) {
  if (FORMULA == SILU_AND_MUL) return {a.low * sigmoid(a.low) * a.high};
  if (FORMULA == ROTARY) return {a.low * b.low - a.high * c.low, a.high * b.high + a.low * c.high};
  if (FORMULA == ROTARY_BACKWARD) return {a.low * b.low + a.high * c.high, a.high * b.high - a.low * c.low};
  const T gate_sigmoid = sigmoid(b.low);
  return {a.low * b.high * (gate_sigmoid * (1 + b.low * (1 - gate_sigmoid))), a.low * (b.low * gate_sigmoid)};
}

template <class S> GC_INLINE Vectors<S> fetch(const S* low, Index half_stride) {
  return {gc_load<VEC>(low), gc_load<VEC>(low + half_stride)};
}

template <class S> GC_INLINE Pair pair_of(const Vectors<S>& vectors, int i) {
  return {gc_cast<T>(vectors.low.at[i]), gc_cast<T>(vectors.high.at[i])};
}

GC_KERNEL(halves) {
  const Index first = (GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x) * VEC;
  Vectors<a_stored> a[ITEMS];
  Vectors<b_stored> b[ITEMS];
  Vectors<c_stored> c[ITEMS];
  Index out_offsets[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    // Past the end the last vector is read again, so that no branch keeps the loads apart.
    const Index position = gc_min<Index>(first + item * (THREADS * VEC), p.count - VEC);
    const Offsets<Index, 4> offsets = gc_offsets(p.walk, position);
    a[item] = fetch(p.a + offsets.of[0], p.a_half_stride);
    b[item] = fetch(p.b + offsets.of[1], p.b_half_stride);
    c[item] = fetch(p.c + offsets.of[2], p.c_half_stride);
    out_offsets[item] = offsets.of[3];
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    Vectors<Out> out;
    GC_UNROLL for (int i = 0; i < VEC; ++i) {
      const Pair result = evaluate(pair_of(a[item], i), pair_of(b[item], i), pair_of(c[item], i));
      out.low.at[i] = gc_cast<Out>(result.low);
      out.high.at[i] = gc_cast<Out>(result.high);
    }
    if (first + item * (THREADS * VEC) >= p.count) return;
    gc_store(p.out + out_offsets[item], out.low);
    if (FORMULA != SILU_AND_MUL) gc_store(p.out + out_offsets[item] + p.out_half_stride, out.high);
  }
}
