// Puts Gemcut's kernels into PyTorch's dispatcher.

#include "composite.h"
#include "euclidean.h"
#include "kernel.h"
#ifdef GEMCUT_OVERLOADS
#include "unboxed.h"
#endif

namespace {

c10::KernelFunction serving(const c10::OperatorHandle& op, c10::DispatchKey key, Serve serve, const Entry* entry) {
  Kernel* kernel = new Kernel(op, key, serve, entry);
  c10::KernelFunction function = Kernel::boxed(kernel);
#ifdef GEMCUT_OVERLOADS
  at::_ops::GemcutUnboxed::attach(op.operator_name(), function, *kernel);
#endif
  return function;
}

bool has_own_gradient(const c10::OperatorHandle& op) { return op.hasKernelForDispatchKey(c10::DispatchKey::Autograd); }

// PyTorch warns when a kernel is replaced, which is just what was asked for.
struct Quiet final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

} // namespace

#define EXPORT extern "C" __attribute__((visibility("default")))

// Registers `name`, as in "aten::add.Tensor", for good. Returns null, or what went wrong.
EXPORT const char* gemcut_install(const char* name, Serve serve, const Entry* entry) {
  try {
    const std::string full = name, space = full.substr(0, full.find(':')), base = full.substr(0, full.find('.'));
    const auto op =
        c10::Dispatcher::singleton().findSchemaOrThrow(base.c_str(), base == full ? "" : name + base.size() + 1);
    const bool is_composite = op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
    TORCH_CHECK(!is_composite || has_own_gradient(op),
                "it is made of other ops, and replacing it would lose its gradient");
    // Where a composite has no kernel of its own, autograd follows its parts. A kernel alone there would end that for
    // good.
    auto is_replaceable = [&](c10::DispatchKey key) {
      return is_composite ? op.hasKernelForDispatchKey(key)
                          : space != "aten" || op.hasComputedKernelForDispatchKey(key);
    };
    Quiet quiet;
    c10::WarningUtils::WarningHandlerGuard guard(&quiet);
    auto install = [&](c10::DispatchKey key, c10::KernelFunction function) {
      new auto(c10::Dispatcher::singleton().registerImpl(op.operator_name(), key, std::move(function), std::nullopt,
                                                         nullptr, "Gemcut"));
    };
    for (const c10::DispatchKey key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA})
      if (is_replaceable(key)) install(key, serving(op, key, serve, entry));
    if (is_composite && !op.hasKernelForDispatchKey(c10::DispatchKey::CPU)) {
      constexpr c10::DispatchKey AUTOGRAD = c10::DispatchKey::AutogradCPU;
      const c10::SafeKernelFunction composite = op.getComputedKernelForDispatchKey(AUTOGRAD);
      install(c10::DispatchKey::CPU, serving(op, c10::DispatchKey::CPU, serve, entry));
      const c10::SafeKernelFunction fused = op.getComputedKernelForDispatchKey(AUTOGRAD);
      install(AUTOGRAD,
              c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<FusedOrComposite>(entry, fused, composite)));
    }
    if (const AutogradKernel::Answer answer = note_euclidean_part(full, serve, entry))
      for (const c10::DispatchKey key : {c10::DispatchKey::AutogradCPU, c10::DispatchKey::AutogradCUDA})
        install(key,
                c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<AutogradKernel>(op, key, entry, answer)));
    return nullptr;
  } catch (const std::exception& error) {
    static thread_local std::string message;
    message = error.what();
    return message.c_str();
  }
}

EXPORT void gemcut_verify(Recorder record) { recorder = record; }
