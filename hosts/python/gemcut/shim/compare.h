// Compares our result with PyTorch's, for gemcut.verify().
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <sstream>

using Tensors = std::vector<at::Tensor>;

struct Difference {
  double error;
  std::string problem;
};

// A value may be off by this much of its own size plus the tensor's mean size.
inline double tolerance(at::ScalarType type) {
  return type == at::kDouble ? 1e-6 : type == at::kFloat ? 1e-4 : type == at::kHalf ? 4e-3 : 3e-2;
}

// The stride of a dimension of one element changes no address.
inline bool have_same_strides(const at::Tensor& a, const at::Tensor& b) {
  for (int64_t dim = 0; dim < a.dim() && a.numel() > 0; ++dim)
    if (a.size(dim) > 1 && a.stride(dim) != b.stride(dim)) return false;
  return true;
}

// Only a new result must have PyTorch's strides.
inline std::optional<Difference> compare_layouts(const Tensors& ours, const Tensors& theirs, bool are_new) {
  auto layout = [](const at::Tensor& t) { return c10::str(t.scalar_type(), t.sizes(), " with strides ", t.strides()); };
  for (size_t i = 0; i < ours.size(); ++i) {
    const at::Tensor &a = ours[i], &b = theirs[i];
    if (a.defined() != b.defined()) return Difference{INFINITY, "only one of the two results is defined"};
    if (a.defined() &&
        (a.scalar_type() != b.scalar_type() || a.sizes() != b.sizes() || (are_new && !have_same_strides(a, b))))
      return Difference{INFINITY, c10::str("the result is ", layout(a), ", and PyTorch's is ", layout(b))};
  }
  return std::nullopt;
}

// For tensors of one dtype and shape. Each value may be off by its `slack` too, if that is defined.
inline std::optional<Difference> compare(const at::Tensor& ours, const at::Tensor& theirs,
                                         const at::Tensor& slack = {}) {
  if (!ours.defined()) return std::nullopt;
  const at::Tensor a = ours.to(at::kDouble).flatten(), b = theirs.to(at::kDouble).flatten();
  const double share = tolerance(ours.scalar_type());
  at::Tensor wrong =
      ours.is_floating_point() && ours.numel() > 0
          ? a.isclose(b, share, share * b.nan_to_num(0, 0, 0).abs().div(b.numel()).sum().item<double>(), true)
                .logical_not()
          : ours.ne(theirs).flatten();
  if (slack.defined()) wrong = wrong.masked_fill(a.sub(b).abs().le(slack.expand(ours.sizes()).flatten()), false);
  const int64_t count = wrong.sum().item<int64_t>();
  if (count == 0) return std::nullopt;
  const at::Tensor errors = a.sub(b).abs().nan_to_num(INFINITY, INFINITY).masked_fill(wrong.logical_not(), -1);
  const int64_t worst = errors.argmax().item<int64_t>();
  auto at_worst = [&](const at::Tensor& values) { return values.select(0, worst).item<double>(); };
  return Difference{at_worst(errors),
                    c10::str(count, " of ", ours.numel(), " values; the largest error is ", at_worst(errors),
                             ", where Gemcut has ", at_worst(a), " and PyTorch ", at_worst(b))};
}

inline std::optional<Difference> compare(const Tensors& ours, const Tensors& theirs, const Tensors& slacks = {}) {
  for (size_t i = 0; i < ours.size(); ++i)
    if (auto difference = compare(ours[i], theirs[i], i < slacks.size() ? slacks[i] : at::Tensor())) return difference;
  return std::nullopt;
}

inline bool is_defined(const c10::IValue& value) { return value.isTensor() && value.toTensor().defined(); }

inline Tensors tensors_of(c10::ArrayRef<c10::IValue> values) {
  Tensors tensors;
  for (const c10::IValue& value : values) tensors.push_back(is_defined(value) ? value.toTensor() : at::Tensor());
  return tensors;
}

inline std::string base_name(const c10::OperatorName& name) { return name.name.substr(std::size("aten::") - 1); }

inline std::string overload_name(const c10::OperatorName& name) {
  return base_name(name) + (name.overload_name.empty() ? "" : "." + name.overload_name);
}

// The fields of Python's Mismatch. All of the text is ours, and none of it needs escaping.
inline std::string as_json(const c10::OperatorName& name, c10::ArrayRef<c10::IValue> arguments,
                           const Difference& difference) {
  const std::string op = overload_name(name);
  auto each_tensor = [&](auto describe) {
    std::string list;
    for (const c10::IValue& argument : arguments)
      if (is_defined(argument)) list += c10::str(list.empty() ? "" : ", ", describe(argument.toTensor()));
    return "[" + list + "]";
  };
  return c10::str(R"({"op": ")", op, R"(", "shapes": )", each_tensor([](auto& t) { return t.sizes(); }),
                  R"(, "strides": )", each_tensor([](auto& t) { return t.strides(); }), R"(, "dtypes": )",
                  each_tensor([](auto& t) { return c10::str('"', t.scalar_type(), '"'); }), R"(, "error": )",
                  std::isinf(difference.error) ? "Infinity" : c10::str(difference.error), R"(, "problem": ")",
                  difference.problem, R"("})");
}
