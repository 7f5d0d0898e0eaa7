// AMD's matrix cores under the prelude's tiles: MFMA on CDNA, and WMMA on RDNA 3 and 4.
//
// Each instruction is given the factors in the other order, and so gives the transposed sums. A lane then holds a part
// of one row, as it does of a left factor.

#if defined(__gfx90a__) || defined(__gfx942__)
#define AMD_VALUES 4
#define AMD_TERMS 4
#define AMD_F16(a, b, sums) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums, 0, 0, 0)
#define AMD_BF16(a, b, sums) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, sums, 0, 0, 0)
#elif defined(__GFX11__)
#define AMD_VALUES 8
#define AMD_TERMS 16
#define AMD_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define AMD_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#elif defined(__GFX12__)
#define AMD_VALUES 8
#define AMD_TERMS 8
#define AMD_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define AMD_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
#endif

#ifdef AMD_VALUES
#define AMD_INLINE static __device__ __forceinline__

struct AmdMatrixCores {
  // On RDNA 3 each half of a wave has all 16 terms of a factor, and every other column of the sums.
  static constexpr bool INTERLEAVES = AMD_TERMS == 16;
  static constexpr int LANES = 256 / AMD_VALUES;
  static constexpr int ROWS = 1, RUN = INTERLEAVES ? 1 : AMD_VALUES, ROW_LANES = LANES - 16;
  static constexpr __device__ int slot(int) { return 0; }
  AMD_INLINE int row(int lane, int) { return lane % 16; }
  AMD_INLINE int column(int lane, int value) { return INTERLEAVES ? 2 * value + lane / 16 : lane / 16 * RUN + value; }

  typedef short Operand __attribute__((ext_vector_type(AMD_TERMS)));

  template <class Factor> AMD_INLINE Operand load(const Factor& factor, int outer, int term) {
    constexpr int CONTIGUOUS = Factor::TRANSPOSED ? 1 : AMD_TERMS < 8 ? AMD_TERMS : 8;
    const int lane = threadIdx.x % LANES, first = term + (INTERLEAVES ? 0 : lane / 16 * AMD_TERMS);
    Operand to;
    _Pragma("unroll") for (int i = 0; i < AMD_TERMS; ++i) {
      const auto* const run = factor.at(outer + lane % 16, first + i - i % CONTIGUOUS);
      to[i] = ((const short*)__builtin_assume_aligned(run, 2 * CONTIGUOUS))[i % CONTIGUOUS];
    }
    return to;
  }

  template <bool IS_BF16> AMD_INLINE Operand pack(const float (&values)[AMD_VALUES]) {
    Operand to;
    _Pragma("unroll") for (int i = 0; i < AMD_VALUES; ++i) {
      const unsigned bits = __builtin_bit_cast(unsigned, values[i]);
      const int to_bf16 = values[i] != values[i] ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
      const int own = IS_BF16 ? to_bf16 : amd_to_f16(values[i]);
      if constexpr (INTERLEAVES) {
        const int other = __shfl_xor(own, 16), is_odd = threadIdx.x & 16;
        to[2 * i % AMD_TERMS] = is_odd ? other : own;
        to[(2 * i + 1) % AMD_TERMS] = is_odd ? own : other;
      } else {
        to[i] = own;
      }
    }
    return to;
  }

  template <bool IS_BF16> AMD_INLINE void multiply(float (&sums)[AMD_VALUES], Operand a, Operand b) {
    typedef _Float16 Halves __attribute__((ext_vector_type(AMD_TERMS)));
    typedef float Floats __attribute__((ext_vector_type(AMD_VALUES)));
    Floats held;
    _Pragma("unroll") for (int i = 0; i < AMD_VALUES; ++i) held[i] = sums[i];
    if constexpr (IS_BF16) held = AMD_BF16(b, a, held);
    else held = AMD_F16(__builtin_bit_cast(Halves, b), __builtin_bit_cast(Halves, a), held);
    _Pragma("unroll") for (int i = 0; i < AMD_VALUES; ++i) sums[i] = held[i];
  }
};
#define GC_MATRIX_UNIT AmdMatrixCores
#endif
