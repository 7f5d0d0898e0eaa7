// For an overload that has a kernel and a gradient on GPUs, but on the CPU is made of other ops, as _fused_rms_norm is.
#pragma once

#include "call.h"

// On the CPU's autograd key. Unless the overload is on, autograd follows its parts, as it does without Gemcut.
class FusedOrComposite final : public c10::OperatorKernel {
 public:
  FusedOrComposite(const Entry* entry, c10::SafeKernelFunction fused, c10::SafeKernelFunction composite)
      : entry_(entry), fused_(std::move(fused)), composite_(std::move(composite)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    std::optional<LeaveToPyTorch> scope;
    if (entry_->mode(at::kCPU) == Entry::EXCLUDED) scope.emplace();
    (entry_->is_on(at::kCPU) ? fused_ : composite_).callBoxed(op, keys, stack);
  }

 private:
  const Entry* entry_;
  c10::SafeKernelFunction fused_, composite_;
};
