// The count of some values, and for each of N channels their mean and the sum of their squared deviations from it.

template <int N> struct Moments {
  Acc count, mean[N], squares[N];

  // Takes the first `present` vectors. Their deviations are from the mean so far, so nothing cancels far from zero.
  template <int COUNT> __device__ __forceinline__ void add(const gc_held<T, VEC> (&held)[COUNT], int present) {
    if (present == 0) return;
    Acc sums[N] = {};
    GC_UNROLL for (int item = 0; item < COUNT; ++item) {
      if (item >= present) break;
      const Vector<Acc, VEC> values = gc_unpack<Acc, T, VEC>(held[item]);
      GC_UNROLL for (int i = 0; i < VEC; ++i) {
        if (item == 0 && i < N && count == 0) mean[i % N] = values.at[i];
        const Acc deviation = values.at[i] - mean[i % N];
        sums[i % N] += deviation;
        squares[i % N] += deviation * deviation;
      }
    }
    count += present * (VEC / N);
    const Acc inverse = gc_fast_reciprocal(count);
    GC_UNROLL for (int i = 0; i < N; ++i) {
      const Acc move = sums[i] * inverse;
      mean[i] += move;
      squares[i] -= sums[i] * move;
    }
  }
};

// Chan's formula.
struct Merge {
  template <int N> __device__ __forceinline__ Moments<N> operator()(Moments<N> a, const Moments<N>& b) const {
    const Acc count = a.count + b.count, share = a.count == 0 ? 1 : b.count * gc_fast_reciprocal(count);
    GC_UNROLL for (int i = 0; i < N; ++i) {
      const Acc gap = b.mean[i] - a.mean[i];
      a.mean[i] += gap * share;
      a.squares[i] += b.squares[i] + gap * (gap * (share * a.count));
    }
    a.count = count;
    return a;
  }
};
