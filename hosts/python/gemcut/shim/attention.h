// scaled_dot_product_attention, which PyTorch makes of other ops and which has no gradient of its own.
#pragma once

#include <ATen/SDPBackend.h>
#include <ATen/ops/_fused_sdp_choice.h>

#include <algorithm>

#include "call.h"

namespace attention {

enum { QUERY, KEY, VALUE, MASK, DROPOUT_P, IS_CAUSAL, SCALE, ENABLE_GQA, ARGUMENTS };

// Only a call that PyTorch would give to a fused kernel is served. Its other way has more derivatives, and programs ask
// for it by name.
inline const char* refusal(c10::ArrayRef<c10::IValue> given) {
  const at::Tensor &query = given[QUERY].toTensor(), &value = given[VALUE].toTensor();
  if (!query.is_cpu() && !query.is_cuda()) return "the layout of PyTorch's result on this device is unknown";
  for (const at::Tensor& x : {query, given[KEY].toTensor(), value})
    if (x.dim() != 4 || x.dtype() != query.dtype()) return "the tensors are not 4-d, and of one dtype";
  const auto backend = at::SDPBackend(at::_fused_sdp_choice(
      query, given[KEY].toTensor(), value, given[MASK].toOptional<at::Tensor>(), given[DROPOUT_P].toDouble(),
      given[IS_CAUSAL].toBool(), given[SCALE].toOptional<double>(), given[ENABLE_GQA].toBool()));
  if (backend == at::SDPBackend::math) return "PyTorch would not fuse it";
  // Ours is like the query. PyTorch pads an odd head, and one of its kernels puts a query's heads side by side.
  const int64_t heads = query.size(1), size = query.size(3);
  const bool is_like_query = backend == at::SDPBackend::efficient_attention
                                 ? query.strides().equals({query.size(2) * heads * size, size, heads * size, 1})
                                 : query.is_cpu() || size % 8 == 0;
  return is_like_query && value.size(3) == size ? nullptr : "PyTorch's result would have other strides";
}

// On the autograd key. A call that something traces, or that is not served, goes to the kernel that was here before.
class Autograd final : public c10::OperatorKernel {
 public:
  Autograd(c10::DispatchKey key, Serve serve, const Entry* entry, c10::SafeKernelFunction composite)
      : key_(key),
        type_(c10::dispatchKeyToDeviceType(key)),
        serve_(serve),
        entry_(entry),
        composite_(std::move(composite)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const c10::DispatchKeySet below = keys & c10::after_ADInplaceOrView_keyset;
    const auto given = torch::jit::last(*stack, ARGUMENTS);
    auto any = [&](auto test) {
      return std::ranges::any_of(given, [&](const c10::IValue& value) {
        return value.isTensor() && value.toTensor().defined() && test(value.toTensor());
      });
    };
    if (entry_->is_on(type_) && below.highestPriorityTypeId() == key_ &&
        !any([](const at::Tensor& x) { return x._fw_grad(0).defined(); })) {
      if (!c10::GradMode::is_enabled() || !any([](const at::Tensor& x) { return x.requires_grad(); }))
        return op.redispatchBoxed(below, stack);
      if (would_serve_gradient(given)) return with_gradient(*stack);
    }
    std::optional<LeaveToPyTorch> scope;
    if (entry_->mode(type_) == Entry::EXCLUDED) scope.emplace();
    composite_.callBoxed(op, keys, stack);
  }

 private:
  c10::DispatchKey key_;
  c10::DeviceType type_;
  Serve serve_;
  const Entry* entry_;
  c10::SafeKernelFunction composite_;

  // The rules know only the forward pass, so the op must be named. On Gemcut's own device, `composite_` decides.
  bool would_serve_gradient(c10::ArrayRef<c10::IValue> given) const {
    const bool is_named = entry_->mode(type_) == Entry::ALWAYS && !LeaveToPyTorch::is_alive();
    if (!is_named || place_of(type_) == Place::OWN) return false;
    if (given[MASK].isTensor() && given[MASK].toTensor().requires_grad()) return false;
    Call call(1, type_);
    call.goal = Goal::PLAN;
    call.add_all(given, std::vector(ARGUMENTS, Role::PLAIN));
    if (!call.refusal) call.refusal = refusal(given);
    return serve_(entry_, &call) == SERVED;
  }

  static void with_gradient(torch::jit::Stack& stack) {
    static const auto own = c10::Dispatcher::singleton().findSchemaOrThrow("gemcut::attention", "");
    const auto at = torch::jit::last(stack, ARGUMENTS);
    torch::jit::Stack inner = {at[QUERY], at[KEY], at[VALUE], at[MASK], at[IS_CAUSAL], at[SCALE], 0.0, c10::IValue()};
    own.callBoxed(inner);
    torch::jit::drop(stack, ARGUMENTS);
    stack.push_back(std::move(inner[0]));
  }
};

} // namespace attention
