// Kernels on an autograd key for an overload that PyTorch makes of other ops, and that Gemcut serves whole.
#pragma once

#include <algorithm>
#include <functional>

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

// For one that has no gradient of its own. A call that needs one, or that something traces, goes to the kernel that was
// here before, unless `with_gradient` serves it.
class InferenceOrComposite final : public c10::OperatorKernel {
 public:
  using WithGradient = std::function<bool(torch::jit::Stack&)>;

  InferenceOrComposite(c10::DispatchKey key, const Entry* entry, c10::SafeKernelFunction composite,
                       WithGradient with_gradient)
      : key_(key),
        type_(c10::dispatchKeyToDeviceType(key)),
        entry_(entry),
        composite_(std::move(composite)),
        with_gradient_(std::move(with_gradient)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const c10::DispatchKeySet below = keys & c10::after_ADInplaceOrView_keyset;
    auto any = [&](auto test) {
      return std::ranges::any_of(torch::jit::last(*stack, op.schema().arguments().size()),
                                 [&](const c10::IValue& value) {
                                   return value.isTensor() && value.toTensor().defined() && test(value.toTensor());
                                 });
    };
    if (entry_->is_on(type_) && below.highestPriorityTypeId() == key_ &&
        !any([](const at::Tensor& x) { return x._fw_grad(0).defined(); })) {
      if (!c10::GradMode::is_enabled() || !any([](const at::Tensor& x) { return x.requires_grad(); }))
        return op.redispatchBoxed(below, stack);
      if (with_gradient_ && with_gradient_(*stack)) return;
    }
    std::optional<LeaveToPyTorch> scope;
    if (entry_->mode(type_) == Entry::EXCLUDED) scope.emplace();
    composite_.callBoxed(op, keys, stack);
  }

 private:
  c10::DispatchKey key_;
  c10::DeviceType type_;
  const Entry* entry_;
  c10::SafeKernelFunction composite_;
  WithGradient with_gradient_;
};
