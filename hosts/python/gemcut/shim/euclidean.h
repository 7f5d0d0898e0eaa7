// The gradient of torch.cdist at p=2 past 25 rows, which arrives as _euclidean_dist.
//
// PyTorch differentiates that overload with matrix products that cancel, and survives only because its own distances
// between close points are too inexact to be small. Given exact ones, its gradient explodes. So where a gradient is
// wanted, the call becomes _cdist_forward, whose gradient is our _cdist_backward, or else stays wholly PyTorch's.
#pragma once

#include <ATen/ExpandUtils.h>
#include <ATen/ops/_cdist_backward.h>
#include <ATen/ops/_cdist_forward.h>
#include <ATen/ops/where.h>
#include <c10/util/FunctionRef.h>

#include <algorithm>
#include <numeric>

#include "call.h"

struct EuclideanEntries {
  Serve serve;
  const Entry *euclidean, *forward, *backward;
};
inline EuclideanEntries euclidean_entries;

// A kernel on an autograd key, which answers some calls and leaves the rest to the one that it replaced.
class AutogradKernel final : public c10::OperatorKernel {
 public:
  using Original = c10::function_ref<void()>;
  // Gives the result, or calls `original` and gives nothing.
  using Answer = std::optional<at::Tensor> (*)(c10::ArrayRef<c10::IValue>, c10::DeviceType, Original);

  AutogradKernel(const c10::OperatorHandle& op, c10::DispatchKey key, c10::DeviceType type, const Entry* entry,
                 Answer answer)
      : original_(op.getComputedKernelForDispatchKey(key)),
        count_(op.schema().arguments().size()),
        entry_(entry),
        answer_(answer),
        type_(type) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const auto arguments = torch::jit::last(*stack, count_);
    auto original = [&] { original_.callBoxed(op, keys, stack); };
    auto wants_gradient = [](const c10::IValue& value) { return value.isTensor() && value.toTensor().requires_grad(); };
    if (!entry_->is_on(type_) || !c10::GradMode::is_enabled() || std::ranges::none_of(arguments, wants_gradient))
      return original();
    if (std::optional<at::Tensor> result = answer_(arguments, type_, original)) {
      torch::jit::drop(*stack, count_);
      stack->emplace_back(*std::move(result));
    }
  }

 private:
  c10::SafeKernelFunction original_;
  size_t count_;
  const Entry* entry_;
  Answer answer_;
  c10::DeviceType type_;
};

inline bool is_symbolic(const at::Tensor& x) { return x.unsafeGetTensorImpl()->has_symbolic_sizes_strides(); }

// `x` again, by a path that lays its gradient out in the order of its memory. _euclidean_dist's gradient is laid out
// so, and _cdist_backward's is row-major.
inline at::Tensor with_gradient_in_order(const at::Tensor& x) {
  // A subclass may have rules of its own: flattening a DTensor would move its shards.
  if (x.key_set().has(c10::DispatchKey::Python) || is_symbolic(x) || x.is_contiguous() || !x.requires_grad()) return x;
  const std::vector<int64_t> strides = at::infer_dense_strides(x.sizes(), x.strides());
  std::vector<int64_t> order(x.dim()), inverse(x.dim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) { return strides[dim]; });
  for (int64_t position = 0; position < x.dim(); ++position) inverse[order[position]] = position;
  const at::Tensor nested = x.permute(order);
  return nested.flatten().view(nested.sizes()).permute(inverse);
}

inline std::optional<at::Tensor> euclidean_dist(c10::ArrayRef<c10::IValue> arguments, c10::DeviceType type,
                                                AutogradKernel::Original original) {
  const auto [serve, euclidean, forward, backward] = euclidean_entries;
  const at::Tensor &x1 = arguments[0].toTensor(), &x2 = arguments[1].toTensor();
  auto would_serve = [&] {
    Call call(1, type);
    if (is_symbolic(x1) || is_symbolic(x2)) {
      call.goal = Goal::CHECK_DEVICE;
      call.add_all({x1.device()}, {Role::DEVICE});
    } else {
      call.goal = Goal::PLAN;
      call.add_all(arguments, {Role::SHAPE_ONLY, Role::SHAPE_ONLY});
    }
    return serve(euclidean, &call) == SERVED;
  };
  constexpr int64_t NEVER_A_MATRIX_PRODUCT = 2;
  if (forward->is_on(type) && backward->is_on(type) && would_serve())
    return at::_cdist_forward(with_gradient_in_order(x1), with_gradient_in_order(x2), 2, NEVER_A_MATRIX_PRODUCT);
  LeaveToPyTorch scope;
  original();
  return std::nullopt;
}

// _euclidean_dist has a second derivative and _cdist_backward has none, so at p=2 it gains one here: the exact
// gradient, plus a zero that has the formula's derivative.
inline std::optional<at::Tensor> cdist_backward(c10::ArrayRef<c10::IValue> arguments, c10::DeviceType,
                                                AutogradKernel::Original original) {
  if (arguments[3].toDouble() != 2) {
    original();
    return std::nullopt;
  }
  auto plain = [&](int position) { return arguments[position].toTensor().detach(); };
  const at::Tensor exact = at::_cdist_backward(plain(0), plain(1), plain(2), 2, plain(4));
  auto upcast = [&](int position) {
    return arguments[position].toTensor().to(c10::promoteTypes(exact.scalar_type(), at::kFloat));
  };
  const at::Tensor distances = upcast(4), apart = distances.gt(0);
  const at::Tensor divisor = at::where(apart, distances, 1), scale = divisor.detach();
  // In one step, the derivative would pass through 1 / distance^2, which overflows long before the result does.
  const at::Tensor ratio = at::where(apart, upcast(0).div(scale).div(divisor.div(scale)), 0);
  const at::Tensor formula = upcast(1).mul(ratio.sum(-1, true)).sub(ratio.matmul(upcast(2)));
  return exact.add(formula.sub(formula.detach()).nan_to_num(0, 0, 0).to(exact.scalar_type()));
}

// Keeps the entries of the three overloads, and gives the autograd kernel's answer for the two that have one.
inline AutogradKernel::Answer note_euclidean_part(const std::string& name, Serve serve, const Entry* entry) {
  euclidean_entries.serve = serve;
  if (name == "aten::_cdist_forward") euclidean_entries.forward = entry;
  if (name == "aten::_euclidean_dist") {
    euclidean_entries.euclidean = entry;
    return euclidean_dist;
  }
  if (name == "aten::_cdist_backward") {
    euclidean_entries.backward = entry;
    return cdist_backward;
  }
  return nullptr;
}
