// The prelude, version 2: all that a portable kernel may use beyond CUDA's keywords and C's math functions.
//
// A backend's primitives come before this file. Unless a warp is one thread, they must define gc_shuffle_xor_word. Each
// macro that stands under an #ifndef here is optional, so a backend keeps working when the prelude gains one.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
// A tensor's bool. Any byte but 0 is true, whereas C++ may assume that a bool's byte is 0 or 1.
struct bool8 {
  u8 bits;
  bool8() = default;
  __device__ __forceinline__ bool8(bool truth) : bits(truth) {}
  __device__ __forceinline__ operator bool() const { return bits != 0; }
};

#define GC_INLINE static __device__ __forceinline__
#define GC_COLD static __device__ __attribute__((noinline))
#ifndef GC_UNROLL
#define GC_UNROLL _Pragma("unroll")
#endif
#define GC_NO_UNROLL _Pragma("unroll 1")

// How a kernel's parameters are declared.
#ifndef GC_PARAMS
#define GC_PARAMS const Params p
#endif
#ifndef GC_ENTRY
#define GC_ENTRY(name, bounds) extern "C" __global__ void bounds name(GC_PARAMS)
#endif
#define GC_KERNEL(name) GC_ENTRY(name, __launch_bounds__(THREADS))
// The same, compiled to leave registers for `blocks` blocks on each compute unit.
#ifndef GC_RESIDENT_BOUNDS
#define GC_RESIDENT_BOUNDS(threads, blocks) __launch_bounds__(threads)
#endif
#define GC_RESIDENT_KERNEL(name, blocks) GC_ENTRY(name, GC_RESIDENT_BOUNDS(THREADS, blocks))
// This block's number in the whole grid, which may take several launches.
#define GC_BLOCK ((Index)p.first_block + (Index)blockIdx.x)

template <class A, class B> struct Same {
  static constexpr bool value = false;
};
template <class A> struct Same<A, A> {
  static constexpr bool value = true;
};

template <class To, class From> GC_INLINE To gc_bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "");
  union {
    From from;
    To to;
  } both;
  both.from = from;
  return both.to;
}

// A T that is loaded and stored as 32-bit words. It is computed on as a T, with the 64-bit integers that every
// compiler has for offsets, so results are exact.
template <class T> struct gc_split {
  u32 words[sizeof(T) / 4];
  gc_split() = default;
  __device__ __forceinline__ gc_split(T value) {
    GC_UNROLL for (u32 i = 0; i < sizeof(T) / 4; ++i)
      words[i] = gc_bit_cast<gc_split>(value).words[i];
  }
  __device__ __forceinline__ operator T() const {
    gc_split loaded;
    GC_UNROLL for (u32 i = 0; i < sizeof(T) / 4; ++i)
      loaded.words[i] = words[i];
    return gc_bit_cast<T>(loaded);
  }
};

// gc_stored<T> is T in device memory: split if it has 64-bit members and the device has neither i64 nor f64.
template <class T, bool = GC_SPLITS_I64 && alignof(T) == 8> struct gc_stored_as {
  typedef T Type;
};
template <class T> struct gc_stored_as<T, true> {
  typedef gc_split<T> Type;
};
template <class T> using gc_stored = typename gc_stored_as<T>::Type;

// Such a device moves a vector of 8 bytes as two words too.
template <class T, int BYTES>
constexpr int gc_access_bytes = GC_SPLITS_I64 && BYTES == 8 && alignof(T) < 8 ? 4 : (BYTES > 16 ? 16 : BYTES);

// N elements that move in one access.
template <class T, int N> struct alignas(gc_access_bytes<T, sizeof(T) * N>) Vector {
  T at[N];
};
// Its name in version 1, which the kernels of released plugins use.
template <class T, int N> using Pack = Vector<T, N>;
template <int N, class T> GC_INLINE Vector<T, N> gc_load(const T* from) {
  if constexpr (Same<gc_stored<T>, T>::value) return *(const Vector<T, N>*)from;
  else return *(const gc_split<Vector<T, N>>*)from;
}

// A vector as a kernel holds it between its load and its use. Small elements stay in words, or the compiler would wait
// for each load in order to unpack it.
template <class T, int N, bool = (sizeof(T) < 4 && sizeof(T) * N >= 4)> struct gc_held_as {
  typedef Vector<T, N> Type;
};
template <class T, int N> struct gc_held_as<T, N, true> {
  typedef Vector<u32, sizeof(T) * N / 4> Type;
};
template <class T, int N> using gc_held = typename gc_held_as<T, N>::Type;
template <int N, class T> GC_INLINE gc_held<T, N> gc_hold(const T* from) { return *(const gc_held<T, N>*)from; }

// Small elements go as words here too, or the compiler may store them one by one.
template <int N, class T> GC_INLINE void gc_store(T* to, Vector<T, N> vector) {
  if constexpr (Same<gc_stored<T>, T>::value) *(gc_held<T, N>*)to = gc_bit_cast<gc_held<T, N>>(vector);
  else *(gc_split<Vector<T, N>>*)to = vector;
}

// Loads 16 bytes that will not be read again, so that they need push nothing else out of the cache.
#ifndef gc_load_once
template <class V> GC_INLINE V gc_load_once(const V* from) { return *from; }
#endif
// Likewise stores 16 bytes that will not be read soon.
#ifndef gc_store_once
template <class V> GC_INLINE void gc_store_once(V* to, V vector) { *to = vector; }
#endif

// Starts to bring an address into the cache.
#ifndef gc_prefetch
GC_INLINE void gc_prefetch(const void*) {}
#endif

// ---- Conversions ----

#ifndef gc_f16_to_f32
GC_INLINE f32 gc_f16_to_f32(u16 bits) {
  u32 magnitude = bits & 0x7fffu;
  f32 value = magnitude >= 0x7c00u ? gc_bit_cast<f32>(0x7f800000u | magnitude << 13)
              : magnitude < 0x400u ? (f32)magnitude * 0x1p-24f
                                   : gc_bit_cast<f32>((magnitude << 13) + (112u << 23));
  return bits & 0x8000u ? -value : value;
}
#endif

#ifndef gc_f32_to_f16
GC_INLINE u16 gc_f32_to_f16(f32 value) {
  u32 bits = gc_bit_cast<u32>(value), sign = bits >> 16 & 0x8000u, magnitude = bits & 0x7fffffffu;
  if (magnitude >= 0x47800000u) return sign | (magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u);
  // Adding a half leaves a subnormal's bits, rounded, at the bottom of the mantissa.
  if (magnitude < 0x38800000u) return sign | (gc_bit_cast<u32>(fabsf(value) + 0.5f) - 0x3f000000u);
  return sign | (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
}
#endif

#ifndef gc_f32_to_bf16
GC_INLINE u16 gc_f32_to_bf16(f32 value) {
  u32 bits = gc_bit_cast<u32>(value);
  return value != value ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}
#endif

// C++ leaves NaN and values out of range undefined; here they are the same on every device. I is i32 or i64.
template <class I, class F> GC_INLINE I gc_saturate(F x) {
  constexpr I HIGHEST = ~0ull >> (65 - 8 * sizeof(I));
  constexpr F LOWEST = -HIGHEST - 1;
  return x != x ? 0 : x >= -LOWEST ? HIGHEST : (I)(x < LOWEST ? LOWEST : x);
}

// Converts as PyTorch does on a GPU. Integers wrap, and half types go through f32. A float is truncated towards zero
// and saturates in i32, or in i64 on its way to i64 or u8.
template <class To, class From> GC_INLINE To gc_cast(From from) {
  constexpr bool from_float = Same<From, f32>::value || Same<From, f64>::value;
  constexpr bool to_float = Same<To, f32>::value || Same<To, f64>::value;
  constexpr bool to_bool = Same<To, bool>::value || Same<To, bool8>::value;
  if constexpr (Same<To, From>::value) return from;
  else if constexpr (Same<From, f16>::value) return gc_cast<To>(gc_f16_to_f32(from.bits));
  else if constexpr (Same<From, bf16>::value) return gc_cast<To>(gc_bit_cast<f32>((u32)from.bits << 16));
  else if constexpr (Same<To, f16>::value) return f16{gc_f32_to_f16((f32)from)};
  else if constexpr (Same<To, bf16>::value) return bf16{gc_f32_to_bf16((f32)from)};
  else if constexpr (!from_float || to_float || to_bool) return (To)from;
  else if constexpr (sizeof(To) == 8 || Same<To, u8>::value) return (To)gc_saturate<i64>(from);
  else return (To)gc_saturate<i32>(from);
}

template <class To, class From, int N> GC_INLINE Vector<To, N> gc_convert(const Vector<From, N>& from) {
  Vector<To, N> to;
  GC_UNROLL for (int i = 0; i < N; ++i)
    to.at[i] = gc_cast<To>(from.at[i]);
  return to;
}

template <class To, class From, int N> GC_INLINE Vector<To, N> gc_unpack(const gc_held<From, N>& held) {
  return gc_convert<To>(gc_bit_cast<Vector<From, N>>(held));
}

// ---- Indexing ----

#ifndef gc_mulhi
GC_INLINE u32 gc_mulhi(u32 a, u32 b) { return (u64)a * b >> 32; }
#endif

template <class I> struct Divisor {
  I value;
  u32 magic, shift;
};

// Divides `n`, which is not negative, in place, and returns the remainder.
template <class I> GC_INLINE I gc_divide(I& n, const Divisor<I>& by) {
  I dividend = n;
  if constexpr (sizeof(I) == 4) n = (gc_mulhi((u32)n, by.magic) + (u32)n) >> by.shift;
  else n = (u64)n / (u64)by.value;
  return dividend - n * by.value;
}

// The sizes of RANK dimensions, innermost first, and their strides in N tensors.
template <class I, int RANK, int N> struct Walk {
  Divisor<I> size[RANK];
  I stride[RANK][N];
};
template <class I, int N> struct Offsets {
  I of[N];
};

template <class I, int RANK, int N> GC_INLINE Offsets<I, N> gc_offsets(const Walk<I, RANK, N>& walk, I position) {
  Offsets<I, N> offsets = {};
  GC_UNROLL for (int dim = 0; dim < RANK; ++dim) {
    I index = dim + 1 < RANK ? gc_divide(position, walk.size[dim]) : position;
    GC_UNROLL for (int tensor = 0; tensor < N; ++tensor)
      offsets.of[tensor] += index * walk.stride[dim][tensor];
  }
  return offsets;
}

// Where an index that is out of range is recorded. A host that never waits has no record, and the kernel traps.
struct Fault {
  i64 argument, index, size;
};
#ifndef gc_trap
#define gc_trap __builtin_trap
#endif

// Whether `index`, from the op's argument at `position`, is in [lowest, size). If not, the call fails.
GC_INLINE bool gc_check_index(Fault* fault, int position, i64 index, i64 lowest, i64 size) {
  if (index >= lowest && index < size) return true;
  if (fault) *(gc_stored<Fault>*)fault = Fault{position + 1, index, size};
  else gc_trap();
  return false;
}

// A place in the random stream. Under graph capture it is read from device memory.
struct Generator {
  u64 seed, offset;
  const gc_stored<u64>* seed_address;
  const gc_stored<u64>* offset_address;
};
GC_INLINE u64 gc_seed(const Generator& g) { return g.seed_address ? (u64)*g.seed_address : g.seed; }
GC_INLINE u64 gc_offset(const Generator& g) { return g.offset + (g.seed_address ? (u64)*g.offset_address : 0); }

// Philox4x32-10: four random words for each counter.
GC_INLINE Vector<u32, 4> gc_philox(u64 seed, u64 counter_low, u64 counter_high) {
  u32 key0 = seed, key1 = seed >> 32;
  u32 w0 = counter_low, w1 = counter_low >> 32, w2 = counter_high, w3 = counter_high >> 32;
  GC_UNROLL for (int round = 0; round < 10; ++round) {
    // In halves, because for a 64-bit product NVRTC spends a further instruction on adding zero.
    const u32 a_high = gc_mulhi(0xD2511F53u, w0), a_low = 0xD2511F53u * w0;
    const u32 b_high = gc_mulhi(0xCD9E8D57u, w2), b_low = 0xCD9E8D57u * w2;
    w0 = b_high ^ w1 ^ key0;
    w1 = b_low;
    w2 = a_high ^ w3 ^ key1;
    w3 = a_low;
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
  return {{w0, w1, w2, w3}};
}

// ---- Threads ----

// The value that the thread `lanes` away by xor holds. Every thread of the warp must call it.
template <class T> GC_INLINE T gc_shuffle_xor(T value, int lanes) {
  struct Words {
    u32 at[sizeof(T) / 4];
  } words = gc_bit_cast<Words>(value);
  GC_UNROLL for (u32 i = 0; i < sizeof(T) / 4; ++i)
    words.at[i] = gc_shuffle_xor_word(words.at[i], lanes);
  return gc_bit_cast<T>(words);
}

// A barrier that also says whether any thread of the block passed true.
#ifndef gc_block_any
GC_INLINE bool gc_block_any(bool mine) { return __syncthreads_or(mine); }
#endif

// Orders a warp's accesses to shared memory. Every thread of the block must call it.
#ifndef gc_sync_warp
#define gc_sync_warp __syncthreads
#endif

// A backend may also define gc_ballot and gc_popcount, for a mask of the warp's threads that pass true, and its count.

// ---- Math ----
// The gc_fast functions may be off by a few units in the last place. All but gc_fast_exp may flush subnormals to zero.

template <class T> GC_INLINE T gc_min(T a, T b) { return b < a ? b : a; }
template <class T> GC_INLINE T gc_max(T a, T b) { return a < b ? b : a; }

#ifndef gc_fast_log2f
#define gc_fast_log2f log2f
#endif
#ifndef gc_fast_exp2f
#define gc_fast_exp2f exp2f
#endif
#ifndef gc_fast_sqrtf
#define gc_fast_sqrtf sqrtf
#endif
#ifndef gc_fast_rsqrtf
#define gc_fast_rsqrtf(x) (1 / sqrtf(x))
#endif
#ifndef gc_fast_reciprocalf
#define gc_fast_reciprocalf(x) (1 / (x))
#endif
// Within 2 units in the last place, subnormals included.
#ifndef gc_rsqrtf
#define gc_rsqrtf(x) (1 / sqrtf(x))
#endif
// These two are for angles in [-pi, pi], where their absolute error is below 2^-21.
#ifndef gc_fast_sinf
#define gc_fast_sinf sinf
#endif
#ifndef gc_fast_cosf
#define gc_fast_cosf cosf
#endif
// The larger of two numbers whose signs are clear, or NaN if either is. As integers, NaNs are the largest.
#ifndef gc_max_magnitudef
GC_INLINE f32 gc_max_magnitudef(f32 a, f32 b) {
  return gc_bit_cast<f32>(gc_max(gc_bit_cast<u32>(a), gc_bit_cast<u32>(b)));
}
#endif

// What sqrtf gives for zero or a normal number, without its branch for the others: one Newton step.
GC_INLINE f32 gc_sqrt_normalf(f32 x) {
  const f32 inverse = gc_fast_rsqrtf(fmaxf(x, 0x1p-126f)), root = x * inverse;
  return fmaf(fmaf(-root, root, x), 0.5f * inverse, root);
}

// The square of e^(x/2), which is a normal number wherever e^x is not zero.
GC_INLINE f32 gc_fast_expf(f32 x) {
  const f32 root = gc_fast_exp2f(x * 0.72134752f);
  return root * root;
}

#if GC_HAS_F64
#define GC_IF_F64(...) __VA_ARGS__
#else
#define GC_IF_F64(...)
#endif
#define GC_OVERLOAD(name, for_f32, for_f64)        \
  GC_INLINE f32 name(f32 x) { return for_f32(x); } \
  GC_IF_F64(GC_INLINE f64 name(f64 x) { return for_f64(x); })

GC_OVERLOAD(gc_abs, fabsf, fabs)
GC_OVERLOAD(gc_sqrt, sqrtf, sqrt)
GC_OVERLOAD(gc_sqrt_normal, gc_sqrt_normalf, sqrt)
GC_OVERLOAD(gc_rsqrt, gc_rsqrtf, 1 / sqrt)
GC_OVERLOAD(gc_fast_reciprocal, gc_fast_reciprocalf, 1 /)
GC_OVERLOAD(gc_exp, expf, exp)
GC_OVERLOAD(gc_log, logf, log)
GC_OVERLOAD(gc_log2, log2f, log2)
GC_OVERLOAD(gc_exp2, exp2f, exp2)
GC_OVERLOAD(gc_fast_sqrt, gc_fast_sqrtf, sqrt)
GC_OVERLOAD(gc_fast_log2, gc_fast_log2f, log2)
GC_OVERLOAD(gc_fast_exp, gc_fast_expf, exp)
GC_OVERLOAD(gc_fast_exp2, gc_fast_exp2f, exp2)
GC_OVERLOAD(gc_fast_sin, gc_fast_sinf, sin)
GC_OVERLOAD(gc_fast_cos, gc_fast_cosf, cos)
GC_INLINE f32 gc_pow(f32 x, f32 y) { return powf(x, y); }
GC_INLINE f32 gc_copysign(f32 x, f32 y) { return copysignf(x, y); }
GC_INLINE f32 gc_max_magnitude(f32 a, f32 b) { return gc_max_magnitudef(a, b); }
#if GC_HAS_F64
GC_INLINE f64 gc_pow(f64 x, f64 y) { return pow(x, y); }
GC_INLINE f64 gc_copysign(f64 x, f64 y) { return copysign(x, y); }
GC_INLINE f64 gc_max_magnitude(f64 a, f64 b) { return a != a || a > b ? a : b; }
#endif

// The most that a matrix unit loses of each term that it adds, relative to the largest sum or term so far.
#ifndef GC_UNIT_ROUNDING
#define GC_UNIT_ROUNDING 0x1p-23f
#endif

template <class T> struct Limits;
template <> struct Limits<f32> {
  static constexpr f32 smallest_normal = 0x1p-126f, largest = 0x1.fffffep127f;
};
#if GC_HAS_F64
template <> struct Limits<f64> {
  static constexpr f64 smallest_normal = 0x1p-1022, largest = 0x1.fffffffffffffp1023;
};
#endif
