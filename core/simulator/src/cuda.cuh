// CUDA's keywords and built-ins for a host compiler. This comes before everything else in a kernel.
//
// The kernel is compiled with -fsanitize=thread, but no sanitizer is linked: the calls that the compiler puts
// before each load and store are defined here, and go to the simulator.

#define __device__
#define __global__ __attribute__((visibility("default")))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
// The alignment leaves a gap after each variable, and `used` stops the compiler from reasoning it away.
#define __shared__ static __attribute__((used, aligned(4096)))
#define GC_PARAMS const Params& p

#define SIM_UNCHECKED __attribute__((no_sanitize("thread", "undefined"), noinline))
typedef __SIZE_TYPE__ sim_size;

enum SimFault : unsigned { SIM_OUT_OF_BOUNDS, SIM_MISALIGNED, SIM_TRAP };

// As `Hooks` in module.rs.
struct SimHooks {
  sim_size version;
  void (*access)(const void* address, sim_size bytes, bool writes);
  unsigned (*builtin)(unsigned which);
  unsigned (*barrier)(unsigned site, unsigned vote);
  unsigned (*shuffle)(unsigned word, unsigned lanes);
  void (*fault)(SimFault which);
};
extern "C" {
__global__ SimHooks sim_hooks = {1};
}

struct SimDim {
  unsigned x, y, z;
};
static SIM_UNCHECKED __attribute__((const)) unsigned sim_builtin(unsigned which) { return sim_hooks.builtin(which); }
#define threadIdx (SimDim{sim_builtin(0), 0, 0})
#define blockIdx (SimDim{sim_builtin(1), 0, 0})
#define blockDim (SimDim{sim_builtin(2), 1, 1})
#define gridDim (SimDim{sim_builtin(3), 1, 1})

static SIM_UNCHECKED unsigned sim_barrier(unsigned site, bool vote) { return sim_hooks.barrier(site, vote); }
static SIM_UNCHECKED unsigned sim_shuffle(unsigned word, int lanes) { return sim_hooks.shuffle(word, lanes); }
#define __syncthreads() ((void)sim_barrier(__COUNTER__, false))
#define __syncthreads_or(vote) sim_barrier(__COUNTER__, vote)
#define gc_block_any(vote) (__syncthreads_or(vote) != 0)
#define gc_shuffle_xor_word sim_shuffle
// A trap fails the launch, where the compiler's own would kill the process.
static SIM_UNCHECKED void sim_trap() { sim_hooks.fault(SIM_TRAP); }
#define __builtin_trap sim_trap

extern "C" {
#define SIM_ACCESS(name, bytes, writes) \
  SIM_UNCHECKED void name(const void* at) { sim_hooks.access(at, bytes, writes); }
#define SIM_SIZE(n)                              \
  SIM_ACCESS(__tsan_read##n, n, false)           \
  SIM_ACCESS(__tsan_unaligned_read##n, n, false) \
  SIM_ACCESS(__tsan_write##n, n, true)           \
  SIM_ACCESS(__tsan_unaligned_write##n, n, true)
SIM_SIZE(1)
SIM_SIZE(2)
SIM_SIZE(4)
SIM_SIZE(8)
SIM_SIZE(16)
// Eight bytes come as a range only if they are not aligned for a 64-bit access, so a device makes two of them.
static SIM_UNCHECKED void sim_range(const char* at, sim_size bytes, bool writes) {
  sim_hooks.access(at, bytes == 8 ? 4 : bytes, writes);
  if (bytes == 8) sim_hooks.access(at + 4, 4, writes);
}
SIM_UNCHECKED void __tsan_read_range(const void* at, sim_size bytes) { sim_range((const char*)at, bytes, false); }
SIM_UNCHECKED void __tsan_write_range(const void* at, sim_size bytes) { sim_range((const char*)at, bytes, true); }
SIM_UNCHECKED void __tsan_func_entry(void*) {}
SIM_UNCHECKED void __tsan_func_exit() {}
SIM_UNCHECKED void __tsan_init() {}
SIM_UNCHECKED void __ubsan_handle_out_of_bounds(void*, void*) { sim_hooks.fault(SIM_OUT_OF_BOUNDS); }
SIM_UNCHECKED void __ubsan_handle_type_mismatch_v1(void*, void*) { sim_hooks.fault(SIM_MISALIGNED); }

#define SIM_UNARY(name) \
  double name(double);  \
  float name##f(float);
#define SIM_BINARY(name)       \
  double name(double, double); \
  float name##f(float, float);
SIM_UNARY(fabs)
SIM_UNARY(sqrt)
SIM_UNARY(exp)
SIM_UNARY(exp2)
SIM_UNARY(expm1)
SIM_UNARY(log)
SIM_UNARY(log2)
SIM_UNARY(log10)
SIM_UNARY(log1p)
SIM_UNARY(sin)
SIM_UNARY(cos)
SIM_UNARY(tan)
SIM_UNARY(asin)
SIM_UNARY(acos)
SIM_UNARY(atan)
SIM_UNARY(sinh)
SIM_UNARY(cosh)
SIM_UNARY(tanh)
SIM_UNARY(asinh)
SIM_UNARY(acosh)
SIM_UNARY(atanh)
SIM_UNARY(lgamma)
SIM_UNARY(erf)
SIM_UNARY(erfc)
SIM_UNARY(floor)
SIM_UNARY(ceil)
SIM_UNARY(trunc)
SIM_UNARY(rint)
SIM_BINARY(pow)
SIM_BINARY(copysign)
SIM_BINARY(fmod)
SIM_BINARY(atan2)
SIM_BINARY(hypot)
SIM_BINARY(fmin)
SIM_BINARY(fmax)
double fma(double, double, double);
float fmaf(float, float, float);
}

// A GPU's fast functions flush subnormals to zero, so a kernel that relies on them must fail here too.
static inline float sim_flush(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }
#define gc_fast_log2f(x) log2f(sim_flush(x))
#define gc_fast_exp2f(x) sim_flush(exp2f(x))
#define gc_fast_sqrtf(x) sqrtf(sim_flush(x))
#define gc_fast_rsqrtf(x) (1 / sqrtf(sim_flush(x)))
#define gc_fast_reciprocalf(x) sim_flush(1 / sim_flush(x))
