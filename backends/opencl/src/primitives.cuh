// CUDA's keywords and built-ins, as OpenCL has them. Clang mangles these overloads as it does OpenCL C's.

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)

__device__ unsigned long get_local_id(unsigned), get_group_id(unsigned), get_local_size(unsigned);
__device__ unsigned long get_num_groups(unsigned);
struct cl_dim {
  unsigned x;
};
#define threadIdx (cl_dim{(unsigned)get_local_id(0)})
#define blockIdx (cl_dim{(unsigned)get_group_id(0)})
#define blockDim (cl_dim{(unsigned)get_local_size(0)})
#define gridDim (cl_dim{(unsigned)get_num_groups(0)})

__device__ void barrier(unsigned fences);
__device__ int work_group_any(int);
// It fences local and global memory.
#define __syncthreads() barrier(3)
#define __syncthreads_or(vote) (__syncthreads(), work_group_any(vote))

#if GC_WARP > 1
__device__ unsigned intel_sub_group_shuffle_xor(unsigned, unsigned);
#define gc_shuffle_xor_word(word, lanes) intel_sub_group_shuffle_xor(word, lanes)
#endif

// OpenCL has no trap, so the device records each bad index instead.
#define gc_trap() ((void)0)

#define CL_FUNCTION(name, parameters, ...)    \
  __device__ float name(parameters(float));   \
  __device__ double name(parameters(double)); \
  static __device__ __forceinline__ float name##f(parameters(float)) { return name(__VA_ARGS__); }
#define CL_ONE(T) T x
#define CL_TWO(T) T x, T y
#define CL_THREE(T) T x, T y, T z
#define CL_1(name) CL_FUNCTION(name, CL_ONE, x)
#define CL_2(name) CL_FUNCTION(name, CL_TWO, x, y)
// clang-format off
CL_1(fabs) CL_1(sqrt) CL_1(exp) CL_1(exp2) CL_1(expm1) CL_1(log) CL_1(log2) CL_1(log10) CL_1(log1p) CL_1(sin) CL_1(cos)
CL_1(tan) CL_1(asin) CL_1(acos) CL_1(atan) CL_1(sinh) CL_1(cosh) CL_1(tanh) CL_1(asinh) CL_1(acosh) CL_1(atanh)
CL_1(lgamma) CL_1(erf) CL_1(erfc) CL_1(floor) CL_1(ceil) CL_1(trunc) CL_1(rint)
CL_2(pow) CL_2(copysign) CL_2(fmod) CL_2(atan2) CL_2(hypot) CL_2(fmin) CL_2(fmax)
CL_FUNCTION(fma, CL_THREE, x, y, z)
    // clang-format on
