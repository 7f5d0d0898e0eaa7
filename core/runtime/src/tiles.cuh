// The prelude's tiles, for kernels that multiply matrices: copy a tile to shared memory, multiply tiles into sums that
// stay in registers, and map and reduce over those. It follows a kernel's constants, since it needs THREADS.
//
// Each warp holds slabs of 16 rows of the sums, as fragments of 16 x 16. A backend may define:
// - GC_MATRIX_UNIT, a struct with the members of PlainFragments and with Operand, load, pack and multiply, as they are
//   used below. It takes f16 and bf16. Other types use its layout, and plain arithmetic.
// - GC_ASYNC_WARPS, if the unit also has describe_left, begin, queue, commit and wait, by which that many warps
//   multiply together.
// - gc_copy_async, gc_commit_copies and gc_await_copies.

constexpr int GC_WARPS = THREADS / GC_WARP;
static_assert(THREADS % GC_WARP == 0 && THREADS % 8 == 0, "");

// ---- Shared memory ----

// The kernel's one shared variable, which takes what its planner gave to `dynamic_shared_memory`.
#ifdef GC_HAS_DYNAMIC_SHARED
#define GC_SHARED(Type, name)                                              \
  static_assert(sizeof(Type) <= DYNAMIC_SHARED_BYTES, "");                 \
  extern __shared__ __attribute__((aligned(1024))) char gc_shared_bytes[]; \
  Type& name = *(Type*)gc_shared_bytes
#else
#define GC_SHARED(Type, name)                              \
  static_assert(sizeof(Type) <= DYNAMIC_SHARED_BYTES, ""); \
  __shared__ Type name
#endif

// LINES lines of LENGTH elements, in panels that are 128 bytes wide. A line's vectors are permuted by its number, so
// that reading down a column meets no bank twice. LINES is a multiple of 8.
template <class T, int LINES_, int LENGTH_> struct alignas(1024) SharedTile {
  typedef T Element;
  static constexpr int LINES = LINES_, LENGTH = LENGTH_, VEC = 16 / sizeof(T), PANEL = 8 * VEC;
  static constexpr int PANELS = (LENGTH + PANEL - 1) / PANEL;
  T elements[PANELS * LINES * PANEL];

  __device__ __forceinline__ T* at(u32 line, u32 place) {
    return elements + (place / PANEL * (LINES * PANEL) + line * PANEL + (place % PANEL ^ line % 8 * VEC));
  }
};

// Starts to copy the first `count` elements of an aligned vector of 16 bytes to shared memory, and zeros for the rest.
#ifndef gc_copy_async
template <class T> GC_INLINE void gc_copy_async(T* to, const T* from, int count) {
  constexpr int VEC = 16 / sizeof(T);
  Vector<T, VEC> vector = {};
  if (count == VEC) vector = gc_load<VEC>(from);
  else if (count > 0) {
    GC_UNROLL for (int i = 0; i < VEC; ++i)
      if (i < count) vector.at[i] = from[i];
  }
  gc_store<VEC>(to, vector);
}
// Closes a group of copies.
GC_INLINE void gc_commit_copies() {}
// Waits for all but the last PENDING groups of this thread's. A barrier then shows them to every thread's products.
template <int PENDING> GC_INLINE void gc_await_copies() {}
#endif

// ---- Sums in registers ----

// Which of a fragment's elements a lane holds, as its values 0, 1 and so on.
struct PlainFragments {
  // It has values in this many rows, in runs of RUN neighbours that start at a multiple of RUN.
  static constexpr int ROWS = GC_WARP < 16 ? 16 / GC_WARP : 1, RUN = GC_WARP < 16 ? 16 : 256 / GC_WARP;
  // Lanes share their rows if they differ only in these bits, which are adjacent.
  static constexpr int ROW_LANES = (GC_WARP - 1) & ~15;
  // Which of its rows a value is in, where that row is, and the value's column.
  static constexpr __device__ int slot(int value) { return value / RUN; }
  static __device__ __forceinline__ int row(int lane, int slot) { return lane % 16 * ROWS + slot; }
  static __device__ __forceinline__ int column(int lane, int value) { return lane / 16 * RUN + value % RUN; }
};

#ifdef GC_MATRIX_UNIT
typedef GC_MATRIX_UNIT Fragments;
template <class T> constexpr bool gc_unit_takes = sizeof(T) == 2;
#else
typedef PlainFragments Fragments;
template <class T> constexpr bool gc_unit_takes = false;
#endif
// Whether a product may still be running when gc_multiply returns.
#ifdef GC_ASYNC_WARPS
template <class T> constexpr bool gc_multiplies_async = gc_unit_takes<T> && GC_WARPS % GC_ASYNC_WARPS == 0;
#else
template <class T> constexpr bool gc_multiplies_async = false;
#endif
// Depends on T, so that a branch which is not taken may name members that the fragments lack.
template <class T> struct UnitFor : Fragments {};

constexpr int GC_VALUES = 256 / GC_WARP;

GC_INLINE int gc_lane() { return threadIdx.x % GC_WARP; }
GC_INLINE int gc_slab_start(int slab) { return (slab * GC_WARPS + threadIdx.x / GC_WARP) * 16; }
// The row of a tile that is this thread's `slot`, of `Sums::SLOTS`.
GC_INLINE int gc_row(int slot) {
  return gc_slab_start(slot / Fragments::ROWS) + Fragments::row(gc_lane(), slot % Fragments::ROWS);
}

// A block's ROWS x COLUMNS sums.
template <class Acc, int ROWS, int COLUMNS> struct Sums {
  static_assert(ROWS % (16 * GC_WARPS) == 0 && COLUMNS % 16 == 0, "");
  static constexpr int SLABS = ROWS / (16 * GC_WARPS), BLOCKS = COLUMNS / 16, SLOTS = SLABS * Fragments::ROWS;
  Acc at[SLABS][BLOCKS][GC_VALUES];
};

// Runs the statement after it for each of this thread's values in `sums`: `value`, at the row gc_row(slot) and
// `column`.
#define GC_FOR_EACH(sums, value, slot, column)                                                                        \
  GC_UNROLL for (int gc_slab = 0; gc_slab < (sums).SLABS; ++gc_slab)                                                  \
      GC_UNROLL for (int gc_block = 0; gc_block < (sums).BLOCKS; ++gc_block)                                          \
          GC_UNROLL for (int gc_value = 0; gc_value < GC_VALUES;                                                      \
                         ++gc_value) if (auto& value = GC_SAME_PLACE(sums);                                           \
                                         true) if (const int slot = gc_slab * Fragments::ROWS + gc_slot_of(gc_value), \
                                                   column = 16 * gc_block + gc_column_of(gc_value);                   \
                                                   true)
// Within that, the value at the same place in other sums of the same shape.
#define GC_SAME_PLACE(sums) (sums).at[gc_slab][gc_block][gc_value]
GC_INLINE int gc_slot_of(int value) { return Fragments::slot(value); }
GC_INLINE int gc_column_of(int value) { return Fragments::column(gc_lane(), value); }

// Combines what the lanes that share a row hold for it, and gives each the result.
template <class T, class Combine> GC_INLINE T gc_reduce_row(T value, Combine combine) {
  GC_UNROLL for (int lanes = 1; lanes < GC_WARP; lanes *= 2)
    if (lanes & Fragments::ROW_LANES) value = combine(value, gc_shuffle_xor(value, lanes));
  return value;
}

// Rounds the sums into a shared tile.
template <class Tile, class Own> GC_INLINE void gc_store_sums(Tile& tile, const Own& sums) {
  typedef typename Tile::Element T;
  constexpr int RUN = Fragments::RUN < Tile::VEC ? Fragments::RUN : Tile::VEC;
  Vector<T, RUN> run;
  GC_FOR_EACH(sums, sum, slot, column) {
    run.at[gc_value % RUN] = gc_cast<T>(sum);
    if (gc_value % RUN == RUN - 1) gc_store<RUN>(tile.at(gc_row(slot), column - (RUN - 1)), run);
  }
}

// ---- Products ----

// A shared tile as a factor. Its lines are the product's rows or columns, or if TRANSPOSED its terms.
template <class Tile, bool TRANSPOSED_> struct Factor {
  typedef typename Tile::Element Element;
  static constexpr bool TRANSPOSED = TRANSPOSED_;
  static constexpr int DEPTH = TRANSPOSED ? Tile::LINES : Tile::LENGTH, LINES = Tile::LINES;
  Tile& tile;

  __device__ __forceinline__ const Element* at(int outer, int term) const {
    return TRANSPOSED ? tile.at(term, outer) : tile.at(outer, term);
  }
};
template <bool TRANSPOSED = false, class Tile> GC_INLINE Factor<Tile, TRANSPOSED> gc_factor(Tile& tile) {
  return {tile};
}

// Sums that have been rounded to T, to be a product's left factor.
template <class T, class Own, bool = gc_unit_takes<T>> struct Rounded : Own {
  __device__ __forceinline__ void operator=(const Own& sums) {
    GC_FOR_EACH(*this, value, slot, column) value = gc_cast<decltype(+value)>(gc_cast<T>(GC_SAME_PLACE(sums)));
  }
};
template <class T, class Own> struct Rounded<T, Own, true> {
  static constexpr int BLOCKS = Own::BLOCKS;
  typename UnitFor<T>::Operand at[Own::SLABS][BLOCKS];

  __device__ __forceinline__ void operator=(const Own& sums) {
    GC_UNROLL for (int slab = 0; slab < Own::SLABS; ++slab) GC_UNROLL
      for (int block = 0; block < BLOCKS; ++block)
        at[slab][block] = UnitFor<T>::template pack<Same<T, bf16>::value>(sums.at[slab][block]);
  }
};

// A left factor's 16 terms from `term` on, in the form that the unit multiplies or queues.
template <class T, class Own> GC_INLINE auto gc_left(const Rounded<T, Own, true>& left, int slab, int term) {
  return left.at[slab][term / 16];
}
template <class Tile, bool TRANSPOSED>
GC_INLINE auto gc_left(const Factor<Tile, TRANSPOSED>& left, int slab, int term) {
  typedef typename Tile::Element T;
  if constexpr (gc_multiplies_async<T>) return UnitFor<T>::describe_left(left, slab * GC_WARPS * 16, term);
  else return UnitFor<T>::load(left, gc_slab_start(slab), term);
}

// N neighbours from `first` on, as the sums' type.
template <class Acc, int N, class T> GC_INLINE Vector<Acc, N> gc_load_as(const T* first) {
  return gc_convert<Acc>(gc_load<N>(first));
}

template <class Acc, int N, class Any> GC_INLINE Vector<Acc, N> gc_load_terms(const Any& factor, int outer, int term) {
  if constexpr (!Any::TRANSPOSED) return gc_load_as<Acc, N>(factor.at(outer, term));
  Vector<Acc, N> terms;
  GC_UNROLL for (int i = 0; i < N; ++i)
    terms.at[i] = gc_cast<Acc>(*factor.at(outer, term + i));
  return terms;
}

template <class Acc, int ROWS, int COLUMNS, class Tile, bool TRANSPOSED, class Right>
GC_INLINE void gc_multiply_plainly(Sums<Acc, ROWS, COLUMNS>& sums, const Factor<Tile, TRANSPOSED>& left, Right right) {
  constexpr int N = Tile::VEC;
  GC_NO_UNROLL for (int term = 0; term < Right::DEPTH; term += N) {
    Vector<Acc, N> lefts[Sums<Acc, ROWS, COLUMNS>::SLOTS];
    GC_UNROLL for (int slot = 0; slot < sums.SLOTS; ++slot)
      lefts[slot] = gc_load_terms<Acc, N>(left, gc_row(slot), term);
    GC_FOR_EACH(sums, sum, slot, column) {
      const Vector<Acc, N> rights = gc_load_terms<Acc, N>(right, column, term);
      GC_UNROLL for (int i = 0; i < N; ++i)
        sum += lefts[slot].at[i] * rights.at[i];
    }
  }
}

// A row's terms are spread over the lanes that share it, so each lane takes every other's in turn.
template <class Acc, int ROWS, int COLUMNS, class T, class Own, class Right>
GC_INLINE void gc_multiply_plainly(Sums<Acc, ROWS, COLUMNS>& sums, const Rounded<T, Own, false>& left, Right right) {
  constexpr int LANES = Fragments::ROW_LANES, NEXT = LANES ? LANES & -LANES : 1;
  constexpr int RUN = !Right::TRANSPOSED ? 1 : Fragments::RUN * sizeof(T) < 16 ? Fragments::RUN : 16 / sizeof(T);
  GC_NO_UNROLL for (int lanes = 0; lanes <= LANES; lanes += NEXT)
    GC_FOR_EACH(left, own, left_slot, own_term) {
      const Acc factor = LANES ? gc_shuffle_xor(own, lanes) : own;
      const int term = 16 * gc_block + Fragments::column(gc_lane() ^ lanes, gc_value);
      GC_UNROLL for (int block = 0; block < sums.BLOCKS; ++block) GC_UNROLL
        for (int value = 0; value < GC_VALUES; value += RUN) {
          if (Fragments::slot(value) != Fragments::slot(gc_value)) continue;
          const Vector<Acc, RUN> rights = gc_load_as<Acc, RUN>(right.at(16 * block + gc_column_of(value), term));
          GC_UNROLL for (int i = 0; i < RUN; ++i)
            sums.at[gc_slab][block][value + i] += factor * rights.at[i];
        }
    }
}

// Starts sums = left x right, plus the sums so far if it ADDS. `left` is a Factor or Rounded. The whole block calls it,
// and leaves all three alone until gc_await_products.
template <bool ADDS = true, class Own, class Left, class Right>
GC_INLINE void gc_multiply(Own& sums, const Left& left, const Right& right) {
  typedef typename Right::Element T;
  typedef UnitFor<T> Unit;
  constexpr bool IS_BF16 = Same<T, bf16>::value;
  if constexpr (gc_multiplies_async<T>) {
    Unit::begin(sums.at);
    GC_UNROLL for (int term = 0; term < Right::DEPTH; term += 16) GC_UNROLL
      for (int slab = 0; slab < Own::SLABS; ++slab)
        Unit::template queue<IS_BF16>(sums.at[slab], gc_left(left, slab, term), right, term, ADDS || term > 0);
    return Unit::commit();
  } else if constexpr (!ADDS) {
    sums = {};
  }
  if constexpr (!gc_unit_takes<T>) {
    gc_multiply_plainly(sums, left, right);
  } else if constexpr (!gc_multiplies_async<T>) {
    GC_UNROLL for (int term = 0; term < Right::DEPTH; term += 16) {
      typename Unit::Operand lefts[Own::SLABS];
      GC_UNROLL for (int slab = 0; slab < Own::SLABS; ++slab)
        lefts[slab] = gc_left(left, slab, term);
      GC_UNROLL for (int block = 0; block < Own::BLOCKS; ++block) {
        const typename Unit::Operand rights = Unit::load(right, 16 * block, term);
        GC_UNROLL for (int slab = 0; slab < Own::SLABS; ++slab)
          Unit::template multiply<IS_BF16>(sums.at[slab][block], lefts[slab], rights);
      }
    }
  }
}

// Waits for all but this thread's last PENDING products of T's. `sums` are those of one that it waits for.
template <class T, int PENDING, class Own> GC_INLINE void gc_await_products(Own& sums) {
  if constexpr (gc_multiplies_async<T>) UnitFor<T>::template wait<PENDING>(sums.at);
}
