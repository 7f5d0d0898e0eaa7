// NVIDIA's primitives under the prelude's tiles: cp.async and mma.sync from sm_80 on, and wgmma on sm_90.

#if __CUDA_ARCH__ >= 800
#define NV_INLINE static __device__ __forceinline__

NV_INLINE unsigned nv_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

template <class T> NV_INLINE void nv_copy_async(T* to, const T* from, int count) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(nv_shared(to)), "l"(from),
               "r"(count * (int)sizeof(T))
               : "memory");
}
NV_INLINE void nv_commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> NV_INLINE void nv_await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#if __CUDA_ARCH__ == 900
  // wgmma reads shared memory by a path of its own.
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}
#define gc_copy_async nv_copy_async
#define gc_commit_copies nv_commit_copies
#define gc_await_copies nv_await_copies

// Gives the instruction the name of the factors' type.
#define NV_BY_TYPE(instruction, ...)                       \
  if constexpr (IS_BF16) instruction("bf16", __VA_ARGS__); \
  else instruction("f16", __VA_ARGS__)

struct NvTensorCores {
  static constexpr int ROWS = 2, RUN = 2, ROW_LANES = 3;
  static constexpr __device__ int slot(int value) { return value / 2 % 2; }
  NV_INLINE int row(int lane, int slot) { return lane / 4 + 8 * slot; }
  NV_INLINE int column(int lane, int value) { return value / 4 * 8 + lane % 4 * 2 + value % 2; }

  // Four squares of 8 x 8: both halves of the rows or columns for the first 8 terms, and then for the last.
  struct Operand {
    unsigned words[4];
  };

  template <class Factor> NV_INLINE Operand load(const Factor& factor, int outer, int term) {
    const unsigned lane = threadIdx.x % 32;
    Operand to;
#define NV_LOAD(suffix, down, along)                                                        \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(to.words[0]), "=r"(to.words[1]), "=r"(to.words[2]), "=r"(to.words[3]) \
               : "r"(nv_shared(factor.at(outer + down, term + along)))                      \
               : "memory")
    if constexpr (Factor::TRANSPOSED) NV_LOAD(".trans", (lane & 8), lane / 16 * 8 + lane % 8);
    else NV_LOAD("", lane % 16, lane / 16 * 8);
    return to;
  }

  template <bool IS_BF16> NV_INLINE Operand pack(const float (&values)[8]) {
    Operand to;
#define NV_PACK(type, i) \
  asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(to.words[i]) : "f"(values[2 * i + 1]), "f"(values[2 * i]))
    _Pragma("unroll") for (int i = 0; i < 4; ++i) { NV_BY_TYPE(NV_PACK, i); }
    return to;
  }

  template <bool IS_BF16> NV_INLINE void multiply(float (&sums)[8], const Operand& a, const Operand& b) {
#define NV_MMA(type, half)                                                                                 \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                               \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                               \
      : "+f"(sums[4 * half]), "+f"(sums[4 * half + 1]), "+f"(sums[4 * half + 2]), "+f"(sums[4 * half + 3]) \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[half]),            \
        "r"(b.words[half + 2]))
    NV_BY_TYPE(NV_MMA, 0);
    NV_BY_TYPE(NV_MMA, 1);
  }

#if __CUDA_ARCH__ == 900
#define GC_ASYNC_WARPS 4
  template <bool TRANSPOSED_> struct Descriptor {
    static constexpr bool TRANSPOSED = TRANSPOSED_;
    unsigned long long bits;
  };

  // In units of 16 bytes: the address, the step to the next panel, and that to the next 8 lines. Then the swizzle.
  template <class Factor> NV_INLINE Descriptor<Factor::TRANSPOSED> describe(const Factor& factor, int outer, int term) {
    const unsigned line = Factor::TRANSPOSED ? term : outer, place = Factor::TRANSPOSED ? outer : term;
    const unsigned start = (nv_shared(&factor.tile) & 0x3ffff) / 16 + (Factor::LINES * 8 << 16);
    return {start + place / 64 * Factor::LINES * 8 + line * 8 + place % 64 / 8 | 64ull << 32 | 1ull << 62};
  }
  // The shuffle tells the compiler that a warp has one value, which it then keeps in a uniform register.
  template <class Factor> NV_INLINE auto describe_left(const Factor& factor, int first_row, int term) {
    return describe(factor, first_row + __shfl_sync(~0u, threadIdx.x / 128, 0) * 64, term);
  }

  // Keeps the compiler from moving a use of the sums past this point.
  template <int SLABS, int BLOCKS> NV_INLINE void pin(float (&sums)[SLABS][BLOCKS][8]) {
    _Pragma("unroll") for (int i = 0; i < SLABS * BLOCKS * 8;
                           ++i) asm volatile("" : "+f"(sums[i / 8 / BLOCKS][i / 8 % BLOCKS][i % 8])::"memory");
  }
  template <class Sums> NV_INLINE void begin(Sums& sums) {
    pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  }
  NV_INLINE void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
  template <int PENDING, class Sums> NV_INLINE void wait(Sums& sums) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    pin(sums);
  }

// The sums of so many fragments from `at` on, as an asm's outputs and as its text.
#define NV_FOUR(at, i) "+f"(sums[at][i]), "+f"(sums[at][i + 1]), "+f"(sums[at][i + 2]), "+f"(sums[at][i + 3])
#define NV_SUMS_1(at) NV_FOUR(at, 0), NV_FOUR(at, 4)
#define NV_SUMS_2(at) NV_SUMS_1(at), NV_SUMS_1(at + 1)
#define NV_SUMS_4(at) NV_SUMS_2(at), NV_SUMS_2(at + 2)
#define NV_SUMS_8(at) NV_SUMS_4(at), NV_SUMS_4(at + 4)
#define NV_SUMS_16(at) NV_SUMS_8(at), NV_SUMS_8(at + 8)
#define NV_TEN(n) "%" #n "0, %" #n "1, %" #n "2, %" #n "3, %" #n "4, %" #n "5, %" #n "6, %" #n "7, %" #n "8, %" #n "9, "
#define NV_TEXT_1 "%0, %1, %2, %3, %4, %5, %6, %7"
#define NV_TEXT_2 NV_TEN() "%10, %11, %12, %13, %14, %15"
#define NV_TEXT_4 NV_TEN() NV_TEN(1) NV_TEN(2) "%30, %31"
#define NV_SIXTY NV_TEN() NV_TEN(1) NV_TEN(2) NV_TEN(3) NV_TEN(4) NV_TEN(5)
#define NV_TEXT_8 NV_SIXTY "%60, %61, %62, %63"
#define NV_TEXT_16                                            \
  NV_SIXTY NV_TEN(6) NV_TEN(7) NV_TEN(8) NV_TEN(9) NV_TEN(10) \
      NV_TEN(11) "%120, %121, %122, %123, %124, %125, %126, %127"
// The letters are the numbers of the asm's inputs, which follow the sums.
#define NV_WGMMA(type, blocks, columns, adds_at, factors, ...)                                                        \
  asm volatile("{\n.reg .pred adds;\nsetp.ne.b32 adds, %" #adds_at ", 0;\nwgmma.mma_async.sync.aligned.m64n" #columns \
               "k16.f32." type "." type " {" NV_TEXT_##blocks "}, " factors ";\n}"                                    \
               : NV_SUMS_##blocks(FIRST)                                                                              \
               : "r"((int)adds), "l"(b.bits), "n"((int)Factor::TRANSPOSED), __VA_ARGS__                               \
               : "memory")
#define NV_PART(blocks, columns, A, B, C, D, E, F, G)                                                             \
  if constexpr (COUNT == blocks) {                                                                                \
    if constexpr (sizeof a == sizeof(Operand)) {                                                                  \
      NV_BY_TYPE(NV_WGMMA, blocks, columns, A, "{%" #D ", %" #E ", %" #F ", %" #G "}, %" #B ", adds, 1, 1, %" #C, \
                 "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]));                             \
    } else {                                                                                                      \
      NV_BY_TYPE(NV_WGMMA, blocks, columns, A, "%" #D ", %" #B ", adds, 1, 1, %" #E ", %" #C, "l"(a.bits),        \
                 "n"((int)Left::TRANSPOSED));                                                                     \
    }                                                                                                             \
  }

  // The columns from fragment FIRST on, in parts whose widths are powers of two.
  template <bool IS_BF16, int FIRST = 0, int BLOCKS, class Left, class Factor>
  NV_INLINE void queue(float (&sums)[BLOCKS][8], const Left& a, const Factor& right, int term, bool adds) {
    constexpr int LEFT = BLOCKS - FIRST, COUNT = LEFT >= 16 ? 16 : LEFT >= 8 ? 8 : LEFT >= 4 ? 4 : LEFT >= 2 ? 2 : 1;
    const auto b = describe(right, 16 * FIRST, term);
    NV_PART(1, 16, 8, 9, 10, 11, 12, 13, 14)
    NV_PART(2, 32, 16, 17, 18, 19, 20, 21, 22)
    NV_PART(4, 64, 32, 33, 34, 35, 36, 37, 38)
    NV_PART(8, 128, 64, 65, 66, 67, 68, 69, 70)
    NV_PART(16, 256, 128, 129, 130, 131, 132, 133, 134)
    if constexpr (COUNT < LEFT) queue<IS_BF16, FIRST + COUNT>(sums, a, right, term, adds);
  }
#endif
};
#define GC_MATRIX_UNIT NvTensorCores
// They truncate each term, which sm_90 aligns with one more bit than sm_80.
#define GC_UNIT_ROUNDING (__CUDA_ARCH__ >= 900 ? 0x1p-25f : 0x1p-24f)
#endif
