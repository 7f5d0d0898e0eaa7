// What the sort kernels order. A value and its index make an Entry. The lowest entry is the best, and no two are equal,
// so any sorting network is stable.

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
  GC_INLINE Entry pick(bool first, Entry a, Entry b) { return first ? a : b; }
};

template <> struct Entry<3> {
  u32 high, low, slot;
  GC_INLINE Entry of(u64 key, u32 index) { return {(u32)(key >> 32), (u32)key, index}; }
  GC_INLINE Entry worst() { return {~0u, ~0u, ~0u}; }
  __device__ u64 key() const { return (u64)high << 32 | low; }
  __device__ u32 index() const { return slot; }
  __device__ bool operator<(Entry other) const {
    return (key() < other.key()) | ((key() == other.key()) & (slot < other.slot));
  }
  __device__ Entry shuffled(int lanes) const { return of(gc_shuffle_xor(key(), lanes), gc_shuffle_xor(slot, lanes)); }
  // Word by word, or clang chooses between addresses, and so keeps the entries in memory.
  GC_INLINE Entry pick(bool first, Entry a, Entry b) {
    return {first ? a.high : b.high, first ? a.low : b.low, first ? a.slot : b.slot};
  }
};
