// A kernel on an autograd key for an overload that PyTorch makes of other ops, and that Gemcut serves whole.
#pragma once

#include "call.h"

// For one that has a kernel and a gradient on GPUs but not on the CPU, as _fused_rms_norm does. Unless it is on,
// autograd follows its parts, as it does without Gemcut.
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
