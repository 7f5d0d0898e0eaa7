// Joins two totals by FORMULA, which is associative and commutative.

#define LOG_OF_ZERO gc_bit_cast<f32>(0xff800000u)

// Not inlined, since a kernel has dozens of calls.
template <class F> GC_COLD F add_logs(F a, F b) {
  if (a == b) return a + F(0.6931471805599453);
  const F ratio = gc_exp(-gc_abs(a - b));
  if constexpr (sizeof(F) == 4) return gc_max(a, b) + log1pf(ratio);
  else return gc_max(a, b) + log1p(ratio);
}

GC_INLINE Total combine(Total a, Total b) { return FORMULA; }
