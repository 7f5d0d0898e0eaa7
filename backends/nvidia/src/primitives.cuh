// NVIDIA's primitives under the prelude.

#define gc_shuffle_xor_word(word, lanes) __shfl_xor_sync(0xffffffffu, word, lanes)
#define gc_ballot(vote) __ballot_sync(0xffffffffu, vote)
#define gc_popcount __popc
#define gc_sync_warp __syncwarp
#define gc_mulhi __umulhi
#define gc_trap() assert(!"gemcut: an index is out of range")
#define gc_fast_sinf __sinf
#define gc_fast_cosf __cosf
#define GC_RESIDENT_BOUNDS __launch_bounds__
#if __CUDA_ARCH__ >= 700
// Without this, passing the parameters to a function copies them to local memory.
#define GC_PARAMS const __grid_constant__ Params p
#endif

template <class V> static __device__ __forceinline__ V nv_load_once(const V* from) {
  V vector;
  *(int4*)&vector = __ldcs((const int4*)from);
  return vector;
}
#define gc_load_once nv_load_once
template <class V> static __device__ __forceinline__ void nv_store_once(V* to, V vector) {
  __stcs((int4*)to, *(const int4*)&vector);
}
#define gc_store_once nv_store_once

#define NV_INSTRUCTION(name, To, to, From, from, text) \
  static __device__ __forceinline__ To name(From x) {  \
    To y;                                              \
    asm(text " %0, %1;" : to(y) : from(x));            \
    return y;                                          \
  }

NV_INSTRUCTION(nv_log2, float, "=f", float, "f", "lg2.approx.ftz.f32")
NV_INSTRUCTION(nv_exp2, float, "=f", float, "f", "ex2.approx.ftz.f32")
NV_INSTRUCTION(nv_sqrt, float, "=f", float, "f", "sqrt.approx.ftz.f32")
NV_INSTRUCTION(nv_rsqrt, float, "=f", float, "f", "rsqrt.approx.ftz.f32")
NV_INSTRUCTION(nv_reciprocal, float, "=f", float, "f", "rcp.approx.ftz.f32")
NV_INSTRUCTION(nv_from_f16, float, "=f", unsigned short, "h", "cvt.f32.f16")
NV_INSTRUCTION(nv_to_f16, unsigned short, "=h", float, "f", "cvt.rn.f16.f32")
#define gc_fast_log2f nv_log2
#define gc_fast_exp2f nv_exp2
#define gc_fast_sqrtf nv_sqrt
#define gc_fast_rsqrtf nv_rsqrt
#define gc_fast_reciprocalf nv_reciprocal
#define gc_rsqrtf rsqrtf
#define gc_f16_to_f32 nv_from_f16
#define gc_f32_to_f16 nv_to_f16

#if __CUDA_ARCH__ >= 800
NV_INSTRUCTION(nv_to_bf16, unsigned short, "=h", float, "f", "cvt.rn.bf16.f32")
static __device__ __forceinline__ float nv_max_or_nan(float a, float b) {
  float larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
  return larger;
}
#define gc_f32_to_bf16 nv_to_bf16
#define gc_max_magnitudef nv_max_or_nan
#endif

static __device__ __forceinline__ void nv_prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
#define gc_prefetch nv_prefetch
