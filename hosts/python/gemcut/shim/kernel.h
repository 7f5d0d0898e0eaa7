// One kernel that serves any overload through Rust, and passes what Rust declines to PyTorch's own kernel.
#pragma once

#include "call.h"
#include "judge.h"
#include "stayed.h"

// Told of each call that was verified, with the mismatch as JSON if there is one.
using Recorder = void (*)(Finding, const char*);

inline std::atomic<Recorder> recorder{nullptr};

// Says why a call must be left to PyTorch, where only PyTorch can tell, or gives null.
using Screen = const char* (*)(c10::ArrayRef<c10::IValue>);

class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(const c10::OperatorHandle& op, c10::DispatchKey key, Serve serve, const Entry* entry, Screen screen)
      : op_(op),
        screen_(screen),
        serve_(serve),
        entry_(entry),
        type_(c10::dispatchKeyToDeviceType(key)),
        returns_(op.schema().returns().size()),
        is_foreach_(op.schema().name().starts_with("aten::_foreach_")) {
    for (const c10::Argument& argument : op.schema().arguments()) roles_.push_back(role_of(argument));
    // Its schema does not say that it writes the running statistics.
    if (op.schema().name() == "aten::native_batch_norm") roles_[3] = roles_[4] = Role::UPDATED;
    for (size_t i = 0; i < roles_.size(); ++i) {
      if (roles_[i] == Role::IN_PLACE || roles_[i] == Role::OUT) written_.push_back(i);
      if (roles_[i] == Role::UPDATED) updated_.push_back(i);
    }
    if (op.schema().name().starts_with("aten::")) original_.emplace(op.getComputedKernelForDispatchKey(key));
  }

  // What the dispatcher takes. The kernel lasts for good.
  static c10::KernelFunction boxed(Kernel* kernel) {
    kernel->boxed_ = c10::KernelFunction::makeFromBoxedFunctor(std::unique_ptr<Kernel>(kernel));
    return kernel->boxed_;
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    ErrorCounter errors;
    if (!original_ || is_on()) {
      Call call = new_call();
      call.add_all(torch::jit::last(*stack, roles_.size()), roles_);
      if (screen_ && !call.refusal) call.refusal = screen_(torch::jit::last(*stack, roles_.size()));
      const Recorder record = recorder.load(std::memory_order_relaxed);
      const bool verifies = record && original_ && !call.refusal && !is_own();
      if (verifies ? serve_and_compare(call, op, keys, *stack, record) : serve(call, *stack)) {
        if (record && original_ && is_own()) record(UNCHECKED, nullptr);
        return StayedOps::mark_served();
      }
      errors.watch(call);
    }
    std::optional<LeaveToPyTorch> scope;
    if (is_excluded()) scope.emplace();
    original_->callBoxed(op, keys, stack);
  }

 private:
  template <class Signature> friend struct Unboxed;

  c10::OperatorHandle op_;
  Screen screen_;
  Serve serve_;
  const Entry* entry_;
  c10::DeviceType type_;
  size_t returns_;
  // Then its one result, if it has any, is a list.
  bool is_foreach_;
  std::vector<Role> roles_;
  // The positions of the tensors that it writes, which are then its results.
  std::vector<size_t> written_;
  std::vector<size_t> updated_;
  std::optional<c10::SafeKernelFunction> original_;
  c10::KernelFunction boxed_;

  // On Gemcut's own device PyTorch has no kernel, to leave a call to or to compare with.
  bool is_own() const { return place_of(type_) == Place::OWN; }
  bool is_on() const { return entry_->is_on(type_) && (!LeaveToPyTorch::is_alive() || is_own()); }
  bool is_excluded() const { return entry_->mode(type_) == Entry::EXCLUDED; }
  Call new_call() const { return Call(written_.empty() ? returns_ : 0, type_); }

  EVERY_CALL bool serve(Call& call) const {
    const Status status = serve_(entry_, &call);
    if (status == FAILED) std::rethrow_exception(call.thrown);
    return status == SERVED;
  }

  // Replaces the arguments with the results, or leaves them and returns false.
  bool serve(Call& call, torch::jit::Stack& stack) {
    if (is_foreach_) call.returns *= call.list_length();
    if (!serve(call)) return false;
    const auto first = stack.end() - roles_.size();
    // PyTorch leaves it to these kernels to tell autograd that they have written.
    if (is_foreach_ && !updated_.empty())
      for (const c10::IValue& tensor : first->toListRef()) tensor.toTensor().unsafeGetTensorImpl()->bump_version();
    for (size_t i = 0; i < written_.size(); ++i)
      if (written_[i] != i) first[i] = std::move(first[written_[i]]);
    torch::jit::drop(stack, roles_.size() - written_.size());
    if (is_foreach_ && returns_ > 0) {
      stack.emplace_back(Tensors(call.made.begin(), call.made.begin() + call.returns));
      return true;
    }
    for (size_t i = 0; i < call.returns; ++i) stack.emplace_back(call.take_result(i));
    return true;
  }

  // PyTorch's kernel gets the same arguments and the same generator state.
  bool serve_and_compare(Call& call, const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack& stack,
                         Recorder record) {
    LeaveToPyTorch scope;
    at::AutoDispatchBelowADInplaceOrView below_autograd;
    const torch::jit::Stack arguments(stack.end() - roles_.size(), stack.end());
    const Judge judge(op, keys, *original_, arguments, written_, updated_);
    const bool is_random = op.hasTag(at::Tag::nondeterministic_seeded);
    at::Generator generator = is_random ? call.generator() : at::Generator();
    const at::Tensor before = is_random ? generator.get_state() : at::Tensor();
    if (!serve(call, stack)) return false;

    const Tensors ours = judge.outcome(torch::jit::last(stack, returns_), arguments);
    const Verdict verdict = is_random ? judge.of_draw(ours, generator, before) : judge.of(ours);
    record(verdict.finding,
           verdict.difference ? as_json(op.operator_name(), arguments, *verdict.difference).c_str() : nullptr);
    return true;
  }
};
