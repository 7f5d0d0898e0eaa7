// What formulas call when T is i32 or i64, as in math_integer.rs.

namespace formula {

template <class S> struct Unsigned {
  typedef u32 Type;
};
template <> struct Unsigned<i64> {
  typedef u64 Type;
};
typedef Unsigned<T>::Type U;
constexpr T ZERO = 0, ONE = 1;
constexpr U WIDTH = 8 * sizeof(T);

GC_INLINE T select(bool condition, T x, T y) { return condition ? x : y; }
GC_INLINE T truth(bool condition) { return condition; }
GC_INLINE bool is_nan(T) { return false; }
GC_INLINE U magnitude(T x) { return x < 0 ? 0 - (U)x : (U)x; }
GC_INLINE T abs(T x) { return magnitude(x); }
GC_INLINE T floor(T x) { return x; }
GC_INLINE T ceil(T x) { return x; }
GC_INLINE T trunc(T x) { return x; }
GC_INLINE T rint(T x) { return x; }
GC_INLINE T maximum(T x, T y) { return gc_max(x, y); }
GC_INLINE T minimum(T x, T y) { return gc_min(x, y); }

// Dividing the lowest number by -1 traps on some processors.
GC_INLINE T fmod(T x, T y) { return y == 0 || y == -1 ? 0 : x % y; }
GC_INLINE T divide_toward_zero(T x, T y) { return y == 0 ? 0 : y == -1 ? T(0 - (U)x) : x / y; }
GC_INLINE T rounds_up(T x, T y) { return fmod(x, y) != 0 && (x < 0) != (y < 0); }
GC_INLINE T modulo(T x, T y) { return fmod(x, y) + y * rounds_up(x, y); }
GC_INLINE T divide_down(T x, T y) { return divide_toward_zero(x, y) - rounds_up(x, y); }
GC_INLINE T shift_left(T x, T y) { return (U)y >= WIDTH ? 0 : (U)x << y; }
GC_INLINE T shift_right(T x, T y) { return x >> gc_min((U)y, WIDTH - 1); }

GC_INLINE T gcd(T x, T y) {
  U a = magnitude(x), b = magnitude(y);
  while (b != 0) {
    const U rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}
GC_INLINE T lcm(T x, T y) { return x == 0 ? 0 : magnitude(x) / (U)gcd(x, y) * magnitude(y); }
GC_INLINE T pow(T x, T y) {
  U result = y >= 0 || magnitude(x) == 1, square = x;
  for (U rest = magnitude(y); rest != 0; rest >>= 1) {
    if (rest & 1) result *= square;
    square *= square;
  }
  return result;
}

} // namespace formula
