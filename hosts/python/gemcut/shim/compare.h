// Compares our result with PyTorch's, for gemcut.verify().
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <sstream>

struct Difference {
  double error;
  std::string problem;
};

// A value may be off by this much of its own size plus the tensor's mean size.
inline double tolerance(at::ScalarType type) {
  return type == at::kDouble ? 1e-6 : type == at::kFloat ? 1e-4 : type == at::kHalf ? 4e-3 : 3e-2;
}

// The stride of a dimension of one element means nothing.
inline bool have_same_strides(const at::Tensor& a, const at::Tensor& b) {
  for (int64_t dim = 0; dim < a.dim() && a.numel() > 0; ++dim)
    if (a.size(dim) > 1 && a.stride(dim) != b.stride(dim)) return false;
  return true;
}

inline std::optional<Difference> compare(const at::Tensor& ours, const at::Tensor& theirs, bool is_new) {
  if (ours.defined() != theirs.defined()) return Difference{INFINITY, "only one of the two results is defined"};
  if (!ours.defined()) return std::nullopt;
  if (ours.scalar_type() != theirs.scalar_type() || ours.sizes() != theirs.sizes() || (is_new && !have_same_strides(ours, theirs))) {
    auto layout = [](const at::Tensor& t) { return c10::str(t.scalar_type(), t.sizes(), " with strides ", t.strides()); };
    return Difference{INFINITY, c10::str("the result is ", layout(ours), ", and PyTorch's is ", layout(theirs))};
  }
  const at::Tensor a = ours.to(at::kDouble).flatten(), b = theirs.to(at::kDouble).flatten();
  const double share = tolerance(ours.scalar_type());
  const at::Tensor wrong = ours.is_floating_point() && ours.numel() > 0
      ? a.isclose(b, share, share * b.nan_to_num(0, 0, 0).abs().div(b.numel()).sum().item<double>(), true).logical_not()
      : ours.ne(theirs).flatten();
  const int64_t count = wrong.sum().item<int64_t>();
  if (count == 0) return std::nullopt;
  const at::Tensor errors = a.sub(b).abs().nan_to_num(INFINITY, INFINITY).masked_fill(wrong.logical_not(), -1);
  const int64_t worst = errors.argmax().item<int64_t>();
  auto at_worst = [&](const at::Tensor& values) { return values.select(0, worst).item<double>(); };
  return Difference{at_worst(errors), c10::str(count, " of ", ours.numel(), " values; the largest error is ", at_worst(errors),
                                               ", where Gemcut has ", at_worst(a), " and PyTorch ", at_worst(b))};
}

inline std::optional<Difference> compare(c10::ArrayRef<c10::IValue> ours, c10::ArrayRef<c10::IValue> theirs, bool are_new) {
  for (size_t i = 0; i < ours.size(); ++i)
    if (auto difference = compare(ours[i].toTensor(), theirs[i].toTensor(), are_new)) return difference;
  return std::nullopt;
}

inline bool is_defined(const c10::IValue& value) { return value.isTensor() && value.toTensor().defined(); }
inline bool is_number(const at::Tensor& tensor) { return tensor.unsafeGetTensorImpl()->is_wrapped_number(); }

inline std::vector<c10::IValue> in_f64(std::vector<c10::IValue> arguments) {
  for (c10::IValue& argument : arguments)
    if (is_defined(argument) && argument.toTensor().is_floating_point() && !is_number(argument.toTensor()))
      argument = argument.toTensor().to(at::kDouble, false, true);
  return arguments;
}

// The fields of Python's Mismatch. All of the text is ours, and none of it needs escaping.
inline std::string as_json(const std::string& op, c10::ArrayRef<c10::IValue> arguments, const Difference& difference) {
  auto each_tensor = [&](auto describe) {
    std::string list;
    for (const c10::IValue& argument : arguments)
      if (is_defined(argument)) list += c10::str(list.empty() ? "" : ", ", describe(argument.toTensor()));
    return "[" + list + "]";
  };
  return c10::str(R"({"op": ")", op, R"(", "shapes": )", each_tensor([](auto& t) { return t.sizes(); }),
                  R"(, "strides": )", each_tensor([](auto& t) { return t.strides(); }),
                  R"(, "dtypes": )", each_tensor([](auto& t) { return c10::str('"', t.scalar_type(), '"'); }),
                  R"(, "error": )", std::isinf(difference.error) ? "Infinity" : c10::str(difference.error),
                  R"(, "problem": ")", difference.problem, R"("})");
}
