// torch.autocast("gemcut"), with the policies that PyTorch has for CUDA.
//
// One boxed kernel serves them all. PyTorch's own templates would take half a minute to compile.
#pragma once

#include <ATen/autocast_mode.h>

#include <span>

#include "api.h"

enum class Policy { LOWER_PRECISION, F32, F32_RESULT, WIDEST };

class Autocast final : public c10::OperatorKernel {
 public:
  Autocast(const c10::FunctionSchema& schema, Policy policy)
      : policy_(policy), count_(schema.arguments().size()), dtype_at_(schema.argumentIndexWithName("dtype")) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::DispatchKey::AutocastPrivateUse1);
    const std::span<c10::IValue> arguments(stack->end() - count_, count_);
    if (policy_ == Policy::F32_RESULT) {
      c10::IValue& dtype = arguments[dtype_at_.value()];
      if (dtype.isNone() && at::autocast::is_eligible(arguments[0].toTensor(), GEMCUT)) dtype = at::kFloat;
    } else {
      const at::ScalarType dtype = dtype_for(arguments);
      each_tensor(arguments, [&](const at::Tensor& x) { return at::autocast::cached_cast(dtype, x, GEMCUT); });
    }
    op.callBoxed(stack);
  }

 private:
  Policy policy_;
  size_t count_;
  std::optional<int> dtype_at_;

  // Replaces each with what `map` gives.
  static void each_tensor(std::span<c10::IValue> arguments, auto map) {
    for (c10::IValue& argument : arguments) {
      if (argument.isTensor()) argument = map(argument.toTensor());
      if (!argument.isTensorList()) continue;
      std::vector<at::Tensor> items = argument.toTensorVector();
      std::ranges::transform(items, items.begin(), map);
      argument = std::move(items);
    }
  }

  at::ScalarType dtype_for(std::span<c10::IValue> arguments) const {
    at::ScalarType dtype = policy_ == Policy::F32 ? at::kFloat : at::autocast::get_autocast_dtype(GEMCUT);
    if (policy_ == Policy::WIDEST)
      each_tensor(arguments, [&](const at::Tensor& x) {
        dtype = at::autocast::prioritize(dtype, x, GEMCUT);
        return x;
      });
    return dtype;
  }
};

inline void register_autocast() {
  constexpr c10::DispatchKey KEY = c10::DispatchKey::AutocastPrivateUse1;
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  new auto(dispatcher.registerFallback(KEY, c10::KernelFunction::makeFallthrough(), "Gemcut"));
  auto add = [&](Policy policy, std::initializer_list<std::pair<std::string, const char*>> overloads) {
    for (const auto& [name, overload] : overloads) {
      const c10::OperatorHandle op = dispatcher.findSchemaOrThrow(("aten::" + name).c_str(), overload);
      auto kernel = c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Autocast>(op.schema(), policy));
      new auto(dispatcher.registerImpl(op.operator_name(), KEY, std::move(kernel), std::nullopt, nullptr, "Gemcut"));
    }
  };
#define NAMED(name, ...) {#name, #__VA_ARGS__},
  add(Policy::LOWER_PRECISION, {AT_FORALL_LOWER_PRECISION_FP(NAMED)});
  add(Policy::F32, {AT_FORALL_FP32(NAMED)});
  add(Policy::F32_RESULT, {AT_FORALL_FP32_SET_OPT_DTYPE(NAMED)});
  add(Policy::WIDEST, {AT_FORALL_PROMOTE(NAMED)});
#undef NAMED
  // On CUDA the first two gain a dtype, and the last is refused.
  add(Policy::F32, {{"norm", "Scalar"}, {"norm", "ScalarOpt_dim"}, {"binary_cross_entropy", ""}});
}
