// Special functions, as in special.rs. They are not inlined, since a thread calls one for each of its elements.

namespace formula {

constexpr T TWO_OVER_SQRT_PI = 1.1283791670955126;

// B2, B4 and so on.
GC_INLINE T bernoulli(int k) {
  constexpr T NUMBERS[8] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510};
  return NUMBERS[k];
}

GC_COLD T digamma(T x) {
  if (x <= 0 && x == floor(x)) return x == 0 ? copysign(INF, -x) : NOT_A_NUMBER;
  T sum = 0, tail = 0;
  if (x < 0) {
    const T offset = x - rint(x);
    sum = -PI * sin(PI * (T(0.5) - abs(offset))) / sin(PI * offset);
    x = 1 - x;
  }
  for (; x < 10; x += 1) sum -= 1 / x;
  GC_UNROLL for (int k = 7; k >= 0; --k)
    tail = (tail + bernoulli(k) / (2 * k + 2)) / (x * x);
  return sum + log(x) - T(0.5) / x - tail;
}

GC_COLD T zeta(T s, T q) {
  if (s == 1 || (s > 1 && q <= 0 && q == floor(q))) return INF;
  if (s < 1 || (q <= 0 && s != floor(s))) return NOT_A_NUMBER;
  const T first = q < -4096 ? q - floor(q) - 4096 : q;
  const T skipped = q < first ? (pow(first - T(0.5), 1 - s) - pow(q - T(0.5), 1 - s)) / (1 - s) : 0;
  const int terms = 12 + (first < 0 ? (int)-first : 0);
  const T end = first + terms, last = pow(end, -s);
  T sum = 0;
  GC_NO_UNROLL for (int k = terms - 1; k >= 0; --k)
    sum += pow(first + k, -s);
  if (last == 0) return sum + skipped + (end == INF ? 0 : pow(end, 1 - s) / (s - 1));
  T tail = end / (s - 1) + T(0.5), term = s / (2 * end);
  GC_UNROLL for (int k = 1; k <= 8; ++k) {
    tail += bernoulli(k - 1) * term;
    term *= (s + 2 * k - 1) / end * (s + 2 * k) / end / ((2 * k + 1) * (2 * k + 2));
  }
  return sum + skipped + tail * last;
}

GC_COLD T erfcx(T x) {
  const T head = floor(maximum(x, -32) * 64) / 64;
  if (x < 8) return exp(head * head) * (x < -32 ? 1 : exp((x - head) * (x + head))) * erfc(x);
  T rest = x;
  GC_NO_UNROLL for (int k = 16; k > 0; --k)
    rest = x + T(0.5) * k / rest;
  return TWO_OVER_SQRT_PI / 2 / rest;
}

GC_COLD T erf_inverse(T x, T rest) {
  if (rest == 0) return copysign(INF, x);
  const T size = abs(x), logarithm = log(rest) + log1p(size), middle = T(4.33) + logarithm / 2;
  T y = size < T(0.5) ? size / TWO_OVER_SQRT_PI : sqrt(sqrt(middle * middle - logarithm / T(0.147)) - middle);
  GC_NO_UNROLL for (int step = 0; step < 5; ++step) {
    const T scaled = size < T(0.5) ? 1 : erfcx(y);
    y += (size < T(0.5) ? (size - erf(y)) * exp(y * y) : (log(scaled) - y * y - log(rest)) * scaled) / TWO_OVER_SQRT_PI;
  }
  return copysign(y, x);
}

GC_COLD T scaled_bessel_i(T order, T x) {
  const T size = abs(x);
  T sum = 1;
  GC_NO_UNROLL for (int k = 36; k > 0; --k)
    sum = 1 + (size < 20 ? sum * (size / 2 / k) * (size / 2 / (k + order))
                         : sum * ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k) / size);
  const T value = size < 20 ? sum * (order == 0 ? 1 : size / 2) * exp(-size) : sum * rsqrt(size) * rsqrt(2 * PI);
  return order == 0 ? value : copysign(value, x);
}

} // namespace formula
