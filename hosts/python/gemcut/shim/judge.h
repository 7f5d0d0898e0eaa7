// Decides whether the results of a served call are right, for gemcut.verify().
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>

#include <mutex>

#include "describe.h"
#include "settings.h"
#include "terms.h"

enum Finding : int { AGREES, UNCHECKED, MORE_EXACT, DIFFERS };

struct Verdict {
  Finding finding;
  std::optional<Difference> difference;
};

class Judge {
 public:
  // Must come before the call is served, since it keeps a copy of what that overwrites.
  Judge(const c10::OperatorHandle& op, c10::DispatchKeySet keys, const c10::SafeKernelFunction& original,
        const torch::jit::Stack& arguments, const std::vector<size_t>& written, const std::vector<size_t>& updated)
      : op_(op),
        keys_(keys),
        original_(original),
        name_(base_name(op.operator_name())),
        written_(written),
        updated_(updated),
        arguments_(arguments) {
    for (c10::IValue& argument : arguments_)
      if (std::ranges::any_of(written,
                              [&](size_t at) { return argument.isTensor() && argument.isAliasOf(arguments[at]); }))
        argument = argument.toTensor().clone();
    // Any list may hold the tensors of one that is updated.
    for (size_t i = 0; i < arguments_.size() && !updated.empty(); ++i)
      if (arguments_[i].isTensorList() || std::ranges::count(updated, i))
        arguments_[i] = map_tensors(arguments_[i], copy);
  }

  // Every tensor among a call's results, and then among the arguments that it updated.
  Tensors outcome(c10::ArrayRef<c10::IValue> results, const torch::jit::Stack& arguments) const {
    torch::jit::Stack values = results.vec(), flat;
    for (const size_t at : updated_) values.push_back(arguments[at]);
    for (const c10::IValue& value : values)
      std::ranges::copy(value.isTensorList() ? value.toListRef() : c10::ArrayRef(value), std::back_inserter(flat));
    return tensors_of(flat);
  }

  Verdict of(const Tensors& ours) const {
    const std::optional<Tensors> theirs = attempt([&] { return run(arguments_); });
    // We take some calls that PyTorch cannot, such as cdist in half precision.
    if (!theirs) return {UNCHECKED};
    if (const auto difference = compare_layouts(ours, *theirs, written_.empty() && updated_.empty()))
      return {DIFFERS, difference};
    if (!compare(ours, *theirs)) return {AGREES};
    if (leaves_ties_open()) return exactly(compare_selections(ours, *theirs));
    if (leaves_repeats_open()) {
      const std::optional<Tensors> ordered = attempt([&] { return run_deterministically(); });
      if (ordered && !compare(ours, *ordered)) return {AGREES};
    }
    const Tensors slacks = attempt([&] { return rounding_slacks(ours); }).value_or(Tensors());
    const std::optional<Difference> difference = compare(ours, *theirs, slacks);
    if (!difference) return {AGREES};
    // Where PyTorch in f64 sides with us, the fault is in its rounding.
    const std::optional<Tensors> exact = attempt([&] { return run_in_f64(ours); });
    return {exact && !compare(ours, *exact, slacks) ? MORE_EXACT : DIFFERS, difference};
  }

  // For a random op, which found the generator in the state `before`.
  Verdict of_draw(const Tensors& ours, at::Generator generator, const at::Tensor& before) const {
    const at::Tensor after = generator.get_state();
    generator.set_state(before);
    const std::optional<Tensors> theirs = attempt([&] { return run(arguments_); });
    const bool is_in_step = generator.get_state().equal(after);
    generator.set_state(after);
    if (!theirs) return {UNCHECKED};
    if (!is_in_step) return exactly(Difference{INFINITY, "the generator is left in another state"});
    const std::optional<Difference> difference = compare_layouts(ours, *theirs, written_.empty());
    return exactly(difference ? difference : compare(ours, *theirs));
  }

 private:
  const c10::OperatorHandle& op_;
  c10::DispatchKeySet keys_;
  const c10::SafeKernelFunction& original_;
  std::string name_;
  const std::vector<size_t>&written_, &updated_;
  torch::jit::Stack arguments_;

  static at::Tensor copy(const at::Tensor& tensor) { return tensor.clone(); }

  static c10::IValue map_tensors(const c10::IValue& value, at::Tensor (*change)(const at::Tensor&)) {
    if (!value.isTensorList()) return is_defined(value) ? change(value.toTensor()) : value;
    Tensors tensors = value.toTensorVector();
    std::ranges::transform(tensors, tensors.begin(), change);
    return tensors;
  }

  static Verdict exactly(const std::optional<Difference>& difference) {
    return {difference ? DIFFERS : AGREES, difference};
  }

  static std::optional<Tensors> attempt(c10::function_ref<Tensors()> work) {
    try {
      return work();
    } catch (const c10::Error&) {
      return std::nullopt;
    }
  }

  c10::IValue named(const char* argument) const {
    const std::optional<int> position = op_.schema().argumentIndexWithName(argument);
    return position ? arguments_[*position] : c10::IValue();
  }

  // PyTorch's kernel, which writes only into copies.
  Tensors run(torch::jit::Stack stack) const {
    for (const size_t at : written_) stack[at] = stack[at].toTensor().clone();
    for (const size_t at : updated_) stack[at] = map_tensors(stack[at], copy);
    const torch::jit::Stack arguments = stack;
    original_.callBoxed(op_, keys_, &stack);
    return outcome(stack, arguments);
  }

  torch::jit::Stack in_f64() const {
    torch::jit::Stack stack = arguments_;
    for (size_t i = 0; i < stack.size(); ++i) {
      stack[i] = map_tensors(stack[i], [](const at::Tensor& x) {
        return x.is_floating_point() && !x.unsafeGetTensorImpl()->is_wrapped_number() ? x.to(at::kDouble) : x;
      });
      const bool is_dtype = role_of(op_.schema().arguments()[i]) == Role::DTYPE && !stack[i].isNone();
      if (is_dtype && c10::isFloatingType(stack[i].toScalarType())) stack[i] = at::kDouble;
    }
    return stack;
  }

  Tensors run_in_f64(const Tensors& ours) const {
    Tensors results = run(in_f64());
    for (size_t i = 0; i < results.size(); ++i)
      if (results[i].defined() && ours[i].defined()) results[i] = results[i].to(ours[i].scalar_type());
    return results;
  }

  // What a few roundings of each result's terms come to.
  Tensors rounding_slacks(const Tensors& ours) const {
    Tensors slacks = term_magnitudes(name_, in_f64(), [&](torch::jit::Stack stack) { return run(std::move(stack)); });
    slacks.resize(ours.size());
    for (size_t i = 0; i < ours.size(); ++i) {
      const bool is_rounded = slacks[i].defined() && ours[i].defined() && ours[i].is_floating_point();
      slacks[i] = is_rounded ? slacks[i].abs().nan_to_num(0, 0, 0).mul(share_of_terms(ours[i])) : at::Tensor();
    }
    return slacks;
  }

  // Eight epsilons of the type that is summed in, or the rounding of two factors to TF32.
  double share_of_terms(const at::Tensor& result) const {
    const bool is_tf32 =
        is_matmul(name_) && result.scalar_type() == at::kFloat && !result.is_cpu() && is_set(ALLOW_TF32, at::kCUDA);
    return is_tf32 ? 0x1p-9 : result.scalar_type() == at::kDouble ? 0x1p-49 : 0x1p-20;
  }

  bool leaves_ties_open() const { return name_ == "topk" || (name_ == "sort" && named("stable") != c10::IValue(true)); }

  // The values must be PyTorch's, and the indices must select them from distinct places.
  std::optional<Difference> compare_selections(const Tensors& ours, const Tensors& theirs) const {
    const at::Tensor input = named("self").toTensor(), &values = ours[0], &indices = ours[1];
    const int64_t dim = named("dim").toInt();
    auto sorted = [&](const at::Tensor& tensor) { return std::get<0>(tensor.sort(dim)); };
    const bool has_order = named("sorted") != c10::IValue(false);
    if (auto difference = has_order ? compare(values, theirs[0]) : compare(sorted(values), sorted(theirs[0])))
      return difference;
    const bool are_in_range =
        input.dim() > 0 && indices.ge(0).logical_and(indices.lt(input.size(dim))).all().item<bool>();
    if (!are_in_range || sorted(indices).diff(1, dim).eq(0).any().item<bool>())
      return Difference{INFINITY, "an index is out of range, or repeats"};
    const at::Tensor selected = input.gather(dim, indices);
    if (!selected.eq(values).logical_or(selected.isnan().logical_and(values.isnan())).all().item<bool>())
      return Difference{INFINITY, "the indices do not select the values"};
    return std::nullopt;
  }

  bool leaves_repeats_open() const {
    return is_one_of(
        name_, {"scatter", "scatter_", "index_copy", "index_copy_", "index_put", "index_put_", "_index_put_impl_"});
  }

  // Then the last entry of a repeated index wins, as it always does in Gemcut. Other threads at worst get a warning.
  Tensors run_deterministically() const {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    at::Context& context = at::globalContext();
    const bool was_on = context.deterministicAlgorithms(), only_warned = context.deterministicAlgorithmsWarnOnly();
    const auto restore = c10::make_scope_exit([&] { context.setDeterministicAlgorithms(was_on, only_warned); });
    if (!was_on) context.setDeterministicAlgorithms(true, true);
    return run(arguments_);
  }
};
