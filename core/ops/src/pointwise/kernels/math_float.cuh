// What formulas call when T is f32 or f64, as in math_float.rs.

namespace formula {

#define FROM_C(name, c)                             \
  GC_INLINE T name(T x) {                           \
    if constexpr (sizeof(T) == 4) return ::c##f(x); \
    else return ::c(x);                             \
  }
#define FROM_C_2(name)                                    \
  GC_INLINE T name(T x, T y) {                            \
    if constexpr (sizeof(T) == 4) return ::name##f(x, y); \
    else return ::name(x, y);                             \
  }
#define SAME_AS_C(name) FROM_C(name, name)

// clang-format off
FROM_C(abs, fabs)
SAME_AS_C(sqrt) SAME_AS_C(floor) SAME_AS_C(ceil) SAME_AS_C(trunc) SAME_AS_C(rint) SAME_AS_C(exp)
SAME_AS_C(exp2) SAME_AS_C(expm1) SAME_AS_C(log) SAME_AS_C(log2) SAME_AS_C(log10) SAME_AS_C(log1p)
SAME_AS_C(sin) SAME_AS_C(cos) SAME_AS_C(tan) SAME_AS_C(asin) SAME_AS_C(acos) SAME_AS_C(atan)
SAME_AS_C(sinh) SAME_AS_C(cosh) SAME_AS_C(tanh) SAME_AS_C(asinh) SAME_AS_C(acosh) SAME_AS_C(atanh)
SAME_AS_C(erf) SAME_AS_C(erfc)
FROM_C_2(copysign) FROM_C_2(fmod) FROM_C_2(pow) FROM_C_2(hypot) FROM_C_2(atan2)
constexpr T ZERO = 0, PI = 3.141592653589793, LOG2_E = 1.4426950408889634, SQRT_2_OVER_PI = 0.7978845608028654;
// clang-format on

// A macro, so that a compiler which lacks it fails only that op.
#define lgamma(x) (sizeof(T) == 4 ? ::lgammaf(x) : ::lgamma(x))
#define INF T(gc_bit_cast<f32>(0x7f800000u))
#define NOT_A_NUMBER T(gc_bit_cast<f32>(0x7fc00000u))

GC_INLINE T select(bool condition, T x, T y) { return condition ? x : y; }
GC_INLINE T truth(bool condition) { return condition; }
GC_INLINE bool is_nan(T x) { return x != x; }
GC_INLINE T rsqrt(T x) { return gc_rsqrt(x); }
GC_INLINE T maximum(T x, T y) { return x < y || is_nan(y) ? y : x; }
GC_INLINE T minimum(T x, T y) { return y < x || is_nan(y) ? y : x; }
GC_INLINE T gap(T x, T y) { return x == y ? 0 : abs(x - y); }
GC_INLINE T lerp(T x, T y, T weight) {
  return abs(weight) < T(0.5) ? x + weight * (y - x) : y - (y - x) * (1 - weight);
}
GC_INLINE T logit(T x) { return log(x / (1 - x)); }
// By e^-|x|, which cannot overflow, so that the result reaches the subnormals.
GC_INLINE T sigmoid(T x) {
  const T exponential = exp(-abs(x));
  return (x < 0 ? exponential : 1) * gc_fast_reciprocal(1 + exponential);
}
GC_INLINE T silu_slope(T x) { return sigmoid(x) * (1 + x * (1 - sigmoid(x))); }
GC_INLINE T normal_below(T x) { return T(0.5) * (1 + erf(x * T(0.7071067811865476))); }
GC_INLINE T gelu_slope(T x) { return normal_below(x) + x * gc_fast_exp(T(-0.5) * x * x) * (SQRT_2_OVER_PI / 2); }
GC_INLINE T gelu_odds(T x) { return 2 * SQRT_2_OVER_PI * x * (1 + T(0.044715) * x * x); }
GC_INLINE T gelu_tanh_slope(T x) {
  const T odds_slope = 2 * SQRT_2_OVER_PI * (1 + T(3 * 0.044715) * x * x);
  return sigmoid(gelu_odds(x)) * (1 + x * sigmoid(-gelu_odds(x)) * odds_slope);
}

GC_INLINE T divide_toward_zero(T x, T y) { return trunc(x / y); }
GC_INLINE T modulo(T x, T y) {
  const T rest = fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
GC_INLINE T divide_down(T x, T y) {
  const T rest = fmod(x, y), quotient = rint((x - rest) / y - truth(rest != 0 && (rest < 0) != (y < 0)));
  return y == 0 ? x / y : quotient == 0 ? copysign(0, x / y) : quotient;
}

} // namespace formula
