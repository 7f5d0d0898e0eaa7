// What every method builds on. A method defines a `State` of whole words, and:
//   identity(p)                   the state of no elements
//   summarise(p, batch, position) the state of a batch, whose element i is the position(i)-th of its result
//   merge(p, a, b)                the state of two sets of elements, which may interleave
//   finish(p, state, first, last) writes the result to the first and last output, which may be the same one

// The elements that a thread has loaded at once, in order. The GROUP elements of a vector are all present or all
// missing, and the first vector is present.
template <int N, int GROUP = 1> struct Batch {
  Acc at[N];
  bool has[N];
};

template <class From> GC_INLINE Acc upcast(From element) { return gc_cast<Acc>(gc_cast<Rounded>(element)); }
template <class To, class From> GC_INLINE void put(To* to, From value) { *to = gc_cast<To>(value); }

GC_INLINE Acc larger(Acc a, Acc b) { return (a > b) | (a != a) ? a : b; }
GC_INLINE Acc smaller(Acc a, Acc b) { return (a < b) | (a != a) ? a : b; }

// N elements as they were loaded. Small ones stay in whole words, or the compiler unpacks each as soon as it arrives.
template <class E, int N, bool IN_WORDS = (sizeof(E) < 4 && sizeof(E) * N >= 4)> struct Loaded {
  Vector<E, N> vector;
  __device__ __forceinline__ void load(const E* from) { vector = gc_load<N>(from); }
  __device__ __forceinline__ Acc at(int i) const { return upcast(vector.at[i]); }
};

template <class E, int N> struct Loaded<E, N, true> {
  static constexpr int EACH = 4 / sizeof(E);
  Vector<u32, N / EACH> words;
  __device__ __forceinline__ void load(const E* from) { words = gc_load<N / EACH>((const u32*)from); }
  __device__ __forceinline__ Acc at(int i) const {
    const u32 word = words.at[i / EACH], bits = word >> i % EACH * 8 * sizeof(E);
    if constexpr (Same<E, bf16>::value && Same<Rounded, bf16>::value)
      return gc_bit_cast<f32>(i % 2 ? word & 0xffff0000u : word << 16);
    else if constexpr (Same<E, bf16>::value) return upcast(bf16{(u16)bits});
    else if constexpr (Same<E, f16>::value) return upcast(f16{(u16)bits});
    else if constexpr (Same<E, bool8>::value) return upcast((u8)bits != 0);
    else return upcast((E)bits);
  }
};

// What one thread has accumulated for each of its N results.
template <class S, int N> struct States {
  S at[N];
};
