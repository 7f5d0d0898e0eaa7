// Reads PyTorch's global switches.
#pragma once

#include <ATen/Context.h>
#if defined(GEMCUT_CUDA) && __has_include(<ATen/cuda/tunable/Tunable.h>)
#include <ATen/cuda/tunable/Tunable.h>
#define GEMCUT_TUNABLE_OP
#endif

#include "wire.h"

inline bool uses_tunable_op() {
#ifdef GEMCUT_TUNABLE_OP
  return at::cuda::tunable::getTuningContext()->IsTunableOpEnabled();
#else
  return false;
#endif
}

inline bool is_set(Setting which, c10::DeviceType type) {
  const at::Context& context = at::globalContext();
  const bool on_cpu = type == c10::kCPU, on_cuda = type == c10::kCUDA;
  constexpr auto NO_SPLIT_K = at::CuBLASReductionOption::DisallowReducedPrecisionDisallowSplitK;
  switch (which) {
    case ALLOW_TF32: {
      const auto backend = on_cpu ? at::Float32Backend::MKLDNN : at::Float32Backend::CUDA;
      const at::Float32Precision precision = context.float32Precision(backend, at::Float32Op::MATMUL);
      const bool is_reduced = precision == at::Float32Precision::TF32 || precision == at::Float32Precision::BF16;
      return is_reduced && !at::NoTF32Guard::should_disable_tf32();
    }
    case CUSTOM_MATMUL:
      return on_cuda && (context._SMCarveout_EXPERIMENTAL().has_value() || uses_tunable_op());
    case CUSTOM_F16_MATMUL:
      if (!on_cuda) return on_cpu && context.allowFP16ReductionCPU();
      return context.allowFP16AccumulationCuBLAS() || context.allowFP16ReductionCuBLAS() == NO_SPLIT_K;
    case CUSTOM_BF16_MATMUL:
      return on_cuda && context.allowBF16ReductionCuBLAS() == NO_SPLIT_K;
    case DETERMINISTIC:
      return context.deterministicAlgorithms();
    case NEWER_THAN_TESTED:
      return GEMCUT_NEWER_THAN_TESTED;
    case CHANNELS_LAST_CONVOLUTION:
      return on_cpu || (on_cuda && context.userEnabledCuDNN() && at::detail::getCUDAHooks().compiledWithCuDNN());
  }
  return false;
}
