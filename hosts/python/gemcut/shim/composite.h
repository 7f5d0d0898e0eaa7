// For an overload that has a kernel and a gradient on GPUs, but on the CPU is made of other ops, as _fused_rms_norm is.
#pragma once

#include "call.h"

// On the CPU's autograd key. Unless the overload is on, autograd follows its parts, as it does without Gemcut.
class WholeOrParts final : public c10::OperatorKernel {
 public:
  WholeOrParts(const Entry* entry, c10::SafeKernelFunction whole, c10::SafeKernelFunction parts)
      : entry_(entry), whole_(std::move(whole)), parts_(std::move(parts)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    std::optional<LeaveToPyTorch> scope;
    if (entry_->mode(at::kCPU) == Entry::EXCLUDED) scope.emplace();
    (entry_->is_on(at::kCPU) ? whole_ : parts_).callBoxed(op, keys, stack);
  }

 private:
  const Entry* entry_;
  c10::SafeKernelFunction whole_, parts_;
};
