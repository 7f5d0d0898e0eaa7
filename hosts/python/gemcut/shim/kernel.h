// One kernel that serves any overload through Rust, and passes what Rust declines to PyTorch's own kernel.
#pragma once

#include "call.h"
#include "compare.h"

// Told of each call that was verified, with the mismatch as JSON if there is one.
enum Finding : int { AGREES, UNCHECKED, MORE_EXACT, DIFFERS };
using Recorder = void (*)(Finding, const char*);

inline std::atomic<Recorder> recorder{nullptr};

class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(const c10::OperatorHandle& op, c10::DispatchKey key, Serve serve, const Entry* entry)
      : op_(op), serve_(serve), entry_(entry), type_(c10::dispatchKeyToDeviceType(key)), returns_(op.schema().returns().size()) {
    for (const c10::Argument& argument : op.schema().arguments()) roles_.push_back(role_of(argument));
    for (size_t i = 0; i < roles_.size(); ++i)
      if (roles_[i] == Role::IN_PLACE || roles_[i] == Role::OUT) written_.push_back(i);
    if (op.schema().name().starts_with("aten::")) original_.emplace(op.getComputedKernelForDispatchKey(key));
  }

  // What the dispatcher takes. The kernel lasts for good.
  static c10::KernelFunction boxed(Kernel* kernel) {
    return kernel->boxed_ = c10::KernelFunction::makeFromBoxedFunctor(std::unique_ptr<Kernel>(kernel));
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    if (!original_ || is_on()) {
      Call call = new_call();
      call.add_all(torch::jit::last(*stack, roles_.size()), roles_);
      const Recorder record = recorder.load(std::memory_order_relaxed);
      if (record && original_ && !call.refusal ? serve_and_compare(call, op, keys, *stack, record) : serve(call, *stack)) return;
    }
    original_->callBoxed(op, keys, stack);
  }

 private:
  template <class Signature> friend struct Unboxed;

  c10::OperatorHandle op_;
  Serve serve_;
  const Entry* entry_;
  c10::DeviceType type_;
  size_t returns_;
  std::vector<Role> roles_;
  // The positions of the tensors that it writes, which are then its results.
  std::vector<size_t> written_;
  std::optional<c10::SafeKernelFunction> original_;
  c10::KernelFunction boxed_;

  bool is_on() const { return entry_->is_on(type_) && !LeaveToPyTorch::is_alive(); }
  Call new_call() const { return Call(written_.empty() ? returns_ : 0, type_); }

  EVERY_CALL bool serve(Call& call) const {
    const Status status = serve_(entry_, &call);
    if (status == FAILED) std::rethrow_exception(call.thrown);
    return status == SERVED;
  }

  // Replaces the arguments with the results, or leaves them and returns false.
  bool serve(Call& call, torch::jit::Stack& stack) {
    if (!serve(call)) return false;
    const auto first = stack.end() - roles_.size();
    for (size_t i = 0; i < written_.size(); ++i)
      if (written_[i] != i) first[i] = std::move(first[written_[i]]);
    torch::jit::drop(stack, roles_.size() - written_.size());
    for (size_t i = 0; i < call.returns; ++i) stack.emplace_back(call.take_result(i));
    return true;
  }

  // PyTorch's kernel gets the same arguments and the same generator state, and a copy of what is written in place.
  bool serve_and_compare(Call& call, const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack& stack, Recorder record) {
    const torch::jit::Stack arguments(stack.end() - roles_.size(), stack.end());
    LeaveToPyTorch scope;
    at::AutoDispatchBelowADInplaceOrView below_autograd;
    torch::jit::Stack theirs = arguments;
    for (c10::IValue& argument : theirs)
      if (std::ranges::any_of(written_, [&](size_t at) { return argument.isTensor() && argument.isAliasOf(arguments[at]); }))
        argument = argument.toTensor().clone();
    const torch::jit::Stack untouched = written_.empty() ? torch::jit::Stack() : in_f64(theirs);
    const bool is_random = op.hasTag(at::Tag::nondeterministic_seeded);
    at::Generator generator = is_random ? call.generator() : at::Generator();
    const at::Tensor before = is_random ? generator.get_state() : at::Tensor();
    if (!serve(call, stack)) return false;

    const at::Tensor after = is_random ? generator.get_state() : at::Tensor();
    std::optional<Difference> difference;
    try {
      if (is_random) generator.set_state(before);
      original_->callBoxed(op, keys, &theirs);
    } catch (const c10::Error&) {
      // We take some calls that PyTorch cannot, such as cdist in half precision.
      if (is_random) generator.set_state(after);
      return record(UNCHECKED, nullptr), true;
    }
    if (is_random && !generator.get_state().equal(after)) difference = {INFINITY, "the generator is left in another state"};
    const auto ours = torch::jit::last(stack, returns_);
    if (!difference) difference = compare(ours, theirs, written_.empty());
    if (!difference) return record(AGREES, nullptr), true;

    // Where PyTorch in f64 sides with us, the fault is in its rounding.
    bool more_exact = false;
    if (!is_random && std::isfinite(difference->error)) try {
      theirs = written_.empty() ? in_f64(arguments) : untouched;
      original_->callBoxed(op, keys, &theirs);
      for (size_t i = 0; i < returns_; ++i)
        if (theirs[i].toTensor().defined()) theirs[i] = theirs[i].toTensor().to(ours[i].toTensor().scalar_type());
      more_exact = !compare(ours, theirs, false);
    } catch (const c10::Error&) {
      // Some calls fix their dtype by an argument, and have no form in f64.
    }
    const c10::OperatorName& name = op.operator_name();
    const std::string spelt = name.name.substr(6) + (name.overload_name.empty() ? "" : "." + name.overload_name);
    return record(more_exact ? MORE_EXACT : DIFFERS, as_json(spelt, arguments, *difference).c_str()), true;
  }
};
