// A way into a Kernel that skips boxing, which would be most of the cost of a call that is declined.
//
// It needs three private members of PyTorch's, so if this file does not compile, the shim is built without it.
// GEMCUT_OVERLOADS lists the overloads, and there is one function for each distinct signature among them.
#pragma once

#include <ATen/Operators.h>

#include "kernel.h"

// An explicit instantiation may name a private member.
template <class Tag, auto MEMBER> struct Reveal {
  friend constexpr auto member(Tag) { return MEMBER; }
};
#define REVEAL(Tag, name)              \
  struct Tag {                         \
    friend constexpr auto member(Tag); \
  };                                   \
  template struct Reveal<Tag, &name>
REVEAL(Inner, c10::SafeKernelFunction::kernel_);
REVEAL(PlainSlot, c10::KernelFunction::unboxed_kernel_func_);
REVEAL(SymbolicSlot, c10::KernelFunction::sym_unboxed_kernel_func_);

template <class Signature> struct Unboxed;

template <class Result, class... Values> struct Unboxed<Result(Values...)> {
  static void attach(c10::KernelFunction& function, const Kernel& kernel) {
    // A kernel that Python registered is boxed, and may be withdrawn. Our own fallback never is.
    if (!original(kernel).isValidUnboxed() && !original(kernel).isValidSymUnboxed() && !kernel.is_own()) return;
    constexpr bool IS_SYMBOLIC = (c10::has_symint<Values>::value || ...);
    function.*(IS_SYMBOLIC ? member(SymbolicSlot()) : member(PlainSlot())) = reinterpret_cast<void*>(&run);
  }

 private:
  static const c10::KernelFunction& original(const Kernel& kernel) { return *kernel.original_.*member(Inner()); }

  static Result run(c10::OperatorKernel* self, c10::DispatchKeySet keys, Values... values) {
    const Kernel& kernel = *static_cast<Kernel*>(self);
    const c10::KernelFunction* next = &original(kernel);
    std::optional<LeaveToPyTorch> scope;
    ErrorCounter errors;
    if (kernel.is_excluded()) {
      scope.emplace();
    } else if (kernel.is_on()) {
      if (recorder.load(std::memory_order_relaxed)) {
        next = &kernel.boxed_;
      } else {
        Call call = kernel.new_call();
        const Role* role = kernel.roles_.data();
        if ((call.add(values, *role++) && ...)) call.finish();
        if (kernel.serve(call)) {
          StayedOps::mark_served();
          return results(call, values...);
        }
        errors.watch(call);
      }
    }
    return next->template call<Result, Values...>(kernel.op_, keys, std::forward<Values>(values)...);
  }

  template <class Value> static void keep_if_written(Value& value, at::Tensor** written, size_t& count) {
    if constexpr (std::is_same_v<Value, at::Tensor&>) written[count++] = &value;
  }

  // They are the arguments that are written, if any are, and those are the only mutable references.
  static Result results(Call& call, Values&... values) {
    if constexpr ((std::is_same_v<Values, at::Tensor&> || ...)) {
      at::Tensor* written[sizeof...(Values)];
      size_t count = 0;
      (keep_if_written<Values>(values, written, count), ...);
      return gather([&](size_t position) -> at::Tensor& { return *written[position]; });
    } else {
      static_assert(!std::is_reference_v<Result>);
      return gather([&](size_t position) { return call.take_result(position); });
    }
  }

  static Result gather(auto result) {
    if constexpr (std::is_same_v<std::decay_t<Result>, at::Tensor>) return result(0);
    else
      return [&]<size_t... AT>(std::index_sequence<AT...>) {
        return Result(result(AT)...);
      }(std::make_index_sequence<std::tuple_size_v<Result>>());
  }
};

template <class... Overloads> struct UnboxedTable {
  static void attach(const c10::OperatorName& name, c10::KernelFunction& function, const Kernel& kernel) {
    static constexpr struct {
      std::string_view name, overload;
      void (*attach)(c10::KernelFunction&, const Kernel&);
    } ROWS[] = {{Overloads::name, Overloads::overload_name, Unboxed<typename Overloads::schema>::attach}...};
    for (const auto& row : ROWS)
      if (row.name == name.name && row.overload == name.overload_name) row.attach(function, kernel);
  }
};

// There, because many overloads share a name with a function of C's.
namespace at::_ops {
using GemcutUnboxed = UnboxedTable<GEMCUT_OVERLOADS>;
}
