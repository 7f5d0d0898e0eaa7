// Kernels on an autograd key for overloads that PyTorch makes of other ops, and that Gemcut serves whole.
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

// For one that has no gradient of its own. It is served where no derivative is wanted and nothing traces it, and
// otherwise goes to the kernel that was here before.
class InferenceOrComposite final : public c10::OperatorKernel {
 public:
  explicit InferenceOrComposite(c10::SafeKernelFunction composite) : composite_(std::move(composite)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    auto wants_derivative = [](const c10::IValue& value) {
      if (!value.isTensor() || !value.toTensor().defined()) return false;
      return (c10::GradMode::is_enabled() && value.toTensor().requires_grad()) ||
             value.toTensor()._fw_grad(0).defined();
    };
    const c10::DispatchKeySet below = keys & c10::after_ADInplaceOrView_keyset;
    if (below.highestPriorityTypeId() != c10::DispatchKey::PrivateUse1 ||
        std::ranges::any_of(torch::jit::last(*stack, op.schema().arguments().size()), wants_derivative))
      return composite_.callBoxed(op, keys, stack);
    op.redispatchBoxed(below, stack);
  }

 private:
  c10::SafeKernelFunction composite_;
};
