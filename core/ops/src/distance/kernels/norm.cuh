// The arithmetic of a p-norm, shared by the distance kernels. NORM is numbered as in norm.rs.

constexpr int COUNT = 0, ONE = 1, TWO = 2, LARGEST = 3, INTEGER = 4, HALF = 5, GENERAL = 6, FRACTION = 7;

template <int N> GC_INLINE Acc integer_power(Acc x) {
  if constexpr (N <= 0) return 1;
  else if constexpr (N == 1) return x;
  else if constexpr (N % 2) return integer_power<N - 1>(x) * x;
  else return integer_power<N / 2>(x * x);
}

// sum + |d|^p, in a form that ends in one multiply-add where it can.
GC_INLINE Acc add_power(Acc sum, Acc d, Acc power) {
  Acc gap = gc_abs(d);
  if constexpr (NORM == COUNT) return sum + (gap > 0 ? Acc(1) : gap);
  else if constexpr (NORM == ONE) return sum + gap;
  else if constexpr (NORM == TWO) return sum + d * d;
  else if constexpr (NORM == LARGEST) return gc_max_magnitude(sum, gap);
  else if constexpr (NORM == INTEGER && INTEGER_PART % 2) return sum + integer_power<INTEGER_PART - 1>(gap) * gap;
  else if constexpr (NORM == INTEGER)
    return sum + integer_power<INTEGER_PART / 2>(gap) * integer_power<INTEGER_PART / 2>(gap);
  else if constexpr (NORM == HALF) return sum + integer_power<INTEGER_PART>(gap) * gc_fast_sqrt(gap);
  else if constexpr (NORM == GENERAL) return sum + gc_fast_exp2(power * gc_fast_log2(gap));
  else return sum + gc_exp2(power * gc_log2(gap));
}

// sum + (|d| / largest)^p, which can neither overflow nor lose the term that matters most.
GC_INLINE Acc add_scaled_power(Acc sum, Acc d, Acc largest, Acc power) {
  Acc ratio = gc_abs(d) / largest;
  if constexpr (NORM == GENERAL) return sum + gc_fast_exp2(power * gc_min(gc_fast_log2(ratio), Acc(0)));
  else return add_power(sum, ratio, power);
}

GC_COLD Acc any_root(Acc sum, Acc inverse_power) { return gc_pow(sum, inverse_power); }

// Accurate for a sum that is in range, or scaled. Any other is recomputed.
GC_INLINE Acc root(Acc sum, Acc inverse_power) {
  if constexpr (NORM == TWO) return gc_sqrt_normal(sum);
  else if constexpr (NORM >= INTEGER) return any_root(sum, inverse_power);
  else return sum;
}

// If a pair's largest difference is zero, infinity or NaN, then so is its distance.
GC_INLINE bool is_zero_or_not_finite(Acc largest) { return !(largest > 0 && largest <= Limits<Acc>::largest); }

// One step of Kahan summation: adds `run` to the total, and leaves the rounding error in `run`. Called every RUN
// terms, it bounds the error of a sum of any length by that of one run: 128 roundings, or 7.6e-6 in f32.
GC_INLINE void fold(Acc& total, Acc& run) {
  Acc before = total;
  total += run;
  run -= total - before;
}

// The same where infinity must stay infinity, because nothing will recompute the sum.
GC_INLINE void fold_keeping_infinity(Acc& total, Acc& run) {
  fold(total, run);
  if (!(gc_abs(total) <= Limits<Acc>::largest)) run = 0;
}
