// Under a route, notes each op that PyTorch itself computes on the CPU, for gemcut.fallbacks().
#pragma once

#include <ATen/record_function.h>

#include "call.h"
#include "terms.h"

class StayedOps {
 public:
  using Note = void (*)(const char* overload);

  // With null it stops.
  static void watch(Note note) {
    static std::optional<at::CallbackHandle> handle;
    if (note) note_ = note;
    is_watching_ = note != nullptr;
    if (note && !handle)
      handle = at::addGlobalCallback(
          at::RecordFunctionCallback(before, after).needsInputs(true).scopes({at::RecordScope::FUNCTION}));
    if (!note && handle) at::removeCallback(*std::exchange(handle, std::nullopt));
  }

  static void mark_served() {
    if (is_watching_.load(std::memory_order_relaxed)) was_served_ = true;
  }

 private:
  struct Candidate final : at::ObserverContext {
    std::string overload;
    int exceptions = std::uncaught_exceptions();
  };

  static inline std::atomic<Note> note_;
  static inline std::atomic<bool> is_watching_;
  // What a kernel of PyTorch's calls in turn is part of it.
  static inline thread_local bool in_candidate_, was_served_;

  static bool computes(const c10::OperatorHandle& op) {
    const std::string name = base_name(op.operator_name());
    // These are composites in name, and reach their loops without the dispatcher.
    if (is_one_of(name, {"convolution", "convolution_backward", "copy_"})) return true;
    auto is_view = [](const c10::Argument& result) { return result.alias_info() && !result.alias_info()->isWrite(); };
    return op.hasKernelForDispatchKey(c10::DispatchKey::CPU) && std::ranges::none_of(op.schema().returns(), is_view) &&
           !is_one_of(name, {"empty", "empty_strided", "resize_", "set_", "is_set_to", "_local_scalar_dense"});
  }

  static bool is_elsewhere(const c10::IValue& value) {
    if (value.isTensorList()) return std::ranges::any_of(value.toListRef(), is_elsewhere);
    return value.isDevice() ? !value.toDevice().is_cpu() : is_defined(value) && !value.toTensor().is_cpu();
  }

  static std::unique_ptr<at::ObserverContext> before(const at::RecordFunction& call) {
    const std::optional<c10::OperatorName> name = call.operator_name();
    if (in_candidate_ || LeaveToPyTorch::is_alive() || !name || !name->name.starts_with("aten::")) return nullptr;
    const std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema(*name);
    if (!op || !computes(*op) || std::ranges::any_of(call.inputs(), is_elsewhere)) return nullptr;
    auto candidate = std::make_unique<Candidate>();
    candidate->overload = overload_name(*name);
    in_candidate_ = true;
    return candidate;
  }

  static void after(const at::RecordFunction&, at::ObserverContext* context) {
    const bool was_served = std::exchange(was_served_, false);
    if (!context) return;
    in_candidate_ = false;
    const Candidate& candidate = *static_cast<Candidate*>(context);
    if (!was_served && std::uncaught_exceptions() == candidate.exceptions) note_.load()(candidate.overload.c_str());
  }
};
