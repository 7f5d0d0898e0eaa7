// Keeps the best of many values in order, in registers. It reads nothing of a kernel but THREADS.
//
// A value and its index make an Entry. The lowest entry is the best, and no two are equal, so a sorting network is
// stable. A Hand is one thread's N entries. A run is the hands of an aligned group of `run` threads, in order; `run` is
// a power of two up to THREADS. Every thread of the block must call each function that takes a hand, with one `run`.

// ---- Keys: unsigned integers in the order of their values. NaN is the largest, and the zeros are equal. ----

template <int BYTES> struct Unsigned;
template <> struct Unsigned<1> {
  typedef u8 Bits;
  typedef u32 Key;
};
template <> struct Unsigned<2> {
  typedef u16 Bits;
  typedef u32 Key;
};
template <> struct Unsigned<4> {
  typedef u32 Bits;
  typedef u32 Key;
};
template <> struct Unsigned<8> {
  typedef u64 Bits;
  typedef u64 Key;
};

template <class V> struct Keys {
  typedef typename Unsigned<sizeof(V)>::Bits Bits;
  typedef typename Unsigned<sizeof(V)>::Key Key;
  static constexpr Key LAST = (Bits)~0ull, SIGN = LAST / 2 + 1,
                       ZERO = Same<V, u8>::value || Same<V, bool8>::value ? 0 : SIGN;
  // The bits of infinity, which an integer lacks.
  static constexpr Key INFINITE = Same<V, f16>::value    ? 0x7c00ull
                                  : Same<V, bf16>::value ? 0x7f80ull
                                  : Same<V, f32>::value  ? 0x7f800000ull
                                  : Same<V, f64>::value  ? 0x7ff0000000000000ull
                                                         : 0;

  GC_INLINE Key of(V value, bool descending) {
    if constexpr (Same<V, bool8>::value) value = bool(value);
    const Key bits = gc_bit_cast<Bits>(value), size = bits & (SIGN - 1);
    const Key key = !INFINITE ? bits ^ ZERO : size > INFINITE ? LAST : bits & SIGN ? SIGN - size : SIGN + size;
    return key ^ (descending ? LAST : 0);
  }

  // Finds the value that has `key`, and says whether it is the only one: a zero or a NaN is not.
  GC_INLINE bool decode(Key key, bool descending, V& value) {
    key ^= descending ? LAST : 0;
    value = gc_bit_cast<V>((Bits)(INFINITE && key < SIGN ? SIGN | (SIGN - key) : key ^ ZERO));
    return !INFINITE || (key != SIGN && key != LAST);
  }
};

// ---- Entries: 16 bits each of key and index, or 32 bits each, or a key of 64 bits. ----

template <int SIZE> struct Entry {
  typedef typename Unsigned<4 * SIZE>::Bits Bits;
  Bits bits;
  GC_INLINE Entry of(u32 key, u32 index) { return {(Bits)key << 16 * SIZE | index}; }
  GC_INLINE Entry worst() { return {(Bits)~0ull}; }
  __device__ u32 key() const { return bits >> 16 * SIZE; }
  __device__ u32 index() const { return bits << 16 * SIZE >> 16 * SIZE; }
  __device__ bool operator<(Entry other) const { return bits < other.bits; }
  __device__ Entry shuffled(int lanes) const { return {gc_shuffle_xor(bits, lanes)}; }
};

template <> struct Entry<3> {
  u32 high, low, place;
  GC_INLINE Entry of(u64 key, u32 index) { return {(u32)(key >> 32), (u32)key, index}; }
  GC_INLINE Entry worst() { return {~0u, ~0u, ~0u}; }
  __device__ u64 key() const { return (u64)high << 32 | low; }
  __device__ u32 index() const { return place; }
  __device__ bool operator<(Entry other) const {
    return (key() < other.key()) | ((key() == other.key()) & (place < other.place));
  }
  __device__ Entry shuffled(int lanes) const { return of(gc_shuffle_xor(key(), lanes), gc_shuffle_xor(place, lanes)); }
};

// ---- Bitonic networks ----

template <class E, int N> struct Hand {
  E at[N];
};

// Shared memory for the entry at `place` among all of the block's hands. It is padded so that neither neighbouring
// hands nor neighbouring places share a bank.
template <class E, int N> GC_INLINE E& staged(u32 place) {
  __shared__ E entries[N][THREADS + 16 / sizeof(E)];
  return entries[place % N][place / N];
}

template <class E, int N> GC_INLINE void stage(const Hand<E, N>& hand) {
  // An earlier use may still be reading.
  __syncthreads();
  GC_UNROLL for (int i = 0; i < N; ++i)
    staged<E, N>(threadIdx.x * N + i) = hand.at[i];
  __syncthreads();
}

// The hand of the thread that is `lanes` away by xor.
template <class E, int N> GC_INLINE Hand<E, N> hand_of(Hand<E, N> hand, int lanes) {
  if (lanes >= GC_WARP) {
    stage(hand);
    GC_UNROLL for (int i = 0; i < N; ++i)
      hand.at[i] = staged<E, N>((threadIdx.x ^ lanes) * N + i);
  } else if (lanes > 0) {
    GC_UNROLL for (int i = 0; i < N; ++i)
      hand.at[i] = hand.at[i].shuffled(lanes);
  }
  return hand;
}

// Keeps the better, or else the worse, of each entry and the one that faces it in `theirs`.
template <bool MIRRORED, class E, int N> GC_INLINE void face(Hand<E, N>& hand, const Hand<E, N>& theirs, bool worse) {
  GC_UNROLL for (int i = 0; i < N; ++i) {
    const E other = theirs.at[MIRRORED ? N - 1 - i : i];
    hand.at[i] = (other < hand.at[i]) != worse ? other : hand.at[i];
  }
}

// Orders each pair of a hand's entries whose places differ by xor with `apart`.
template <class E, int N> GC_INLINE void order_pairs(Hand<E, N>& hand, int apart) {
  GC_UNROLL for (int i = 0; i < N; ++i) {
    if ((i ^ apart) < i) continue;
    const E a = hand.at[i], b = hand.at[i ^ apart];
    const bool swaps = b < a;
    hand.at[i] = swaps ? b : a, hand.at[i ^ apart] = swaps ? a : b;
  }
}

// Sorts runs that rise and then fall, or are a rotation of that.
template <class E, int N> GC_INLINE void settle_runs(Hand<E, N>& hand, int run) {
  GC_NO_UNROLL for (int apart = run / 2; apart > 0; apart /= 2)
    face<false>(hand, hand_of(hand, apart), threadIdx.x & apart);
  GC_UNROLL for (int apart = N / 2; apart > 0; apart /= 2)
    order_pairs(hand, apart);
}

template <class E, int N> GC_INLINE void sort_runs(Hand<E, N>& hand, int run) {
  GC_UNROLL for (int half = 1; half < N; half *= 2) {
    order_pairs(hand, 2 * half - 1);
    GC_UNROLL for (int apart = N / 4; apart > 0; apart /= 2)
      if (apart < half) order_pairs(hand, apart);
  }
  GC_NO_UNROLL for (int half = 1; half < run; half *= 2) {
    face<true>(hand, hand_of(hand, 2 * half - 1), threadIdx.x & half);
    settle_runs(hand, half);
  }
}

// Makes the sorted run `best` the better half of itself and the sorted run `other` of the threads `apart` away.
template <class E, int N> GC_INLINE void keep_best(Hand<E, N>& best, const Hand<E, N>& other, int run, int apart = 0) {
  face<true>(best, hand_of(other, apart | (run - 1)), false);
  settle_runs(best, run);
}

// Gives each sorted run in an aligned group of `lanes` threads the best of them all.
template <class E, int N> GC_INLINE void pool_runs(Hand<E, N>& best, int run, int lanes) {
  GC_NO_UNROLL for (int apart = run; apart < lanes; apart *= 2)
    keep_best(best, best, run, apart);
}
