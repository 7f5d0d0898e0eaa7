// AMD's primitives under the prelude. HIP's own shuffle covers the whole wavefront, of 32 or 64.

#define gc_shuffle_xor_word(word, lanes) __shfl_xor(word, lanes)
#define gc_ballot __ballot
#define gc_popcount __popcll
#define gc_mulhi __umulhi
#define gc_fast_log2f __builtin_amdgcn_logf
#define gc_fast_exp2f __builtin_amdgcn_exp2f
#define gc_fast_sqrtf __builtin_amdgcn_sqrtf

// A kernel reads its parameters where the launch put them. Else each thread copies them to scratch memory as soon as
// their address is taken.
#ifdef __AMDGCN__
#define GC_ENTRY(name, bounds)                                           \
  GC_INLINE void name##_body(const Params& p);                           \
  extern "C" __global__ void bounds name(const Params) {                 \
    name##_body(*(const Params*)__builtin_amdgcn_kernarg_segment_ptr()); \
  }                                                                      \
  GC_INLINE void name##_body(const Params& p)
#endif

// The hardware's sine and cosine promise no absolute error, so the library's are kept.

#define gc_f16_to_f32(bits) ((float)__builtin_bit_cast(_Float16, (unsigned short)(bits)))

// The empty asm keeps the compiler from fusing a product into the conversion, which adds +0 and so loses a -0.
static __device__ __forceinline__ unsigned short amd_to_f16(float value) {
  asm("" : "+v"(value));
  return __builtin_bit_cast(unsigned short, (_Float16)value);
}
#define gc_f32_to_f16 amd_to_f16
