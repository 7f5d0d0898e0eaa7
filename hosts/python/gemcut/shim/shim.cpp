// Puts Gemcut's kernels into PyTorch's dispatcher.

#include "attention.h"
#include "composite.h"
#include "euclidean.h"
#include "export.h"
#include "kernel.h"
#ifdef GEMCUT_OVERLOADS
#include "unboxed.h"
#endif

namespace {

c10::KernelFunction serving(const c10::OperatorHandle& op, c10::DispatchKey key, Serve serve, const Entry* entry,
                            Screen screen = nullptr) {
  Kernel* kernel = new Kernel(op, key, serve, entry, screen);
  c10::KernelFunction function = Kernel::boxed(kernel);
#ifdef GEMCUT_OVERLOADS
  if (!screen) at::_ops::GemcutUnboxed::attach(op.operator_name(), function, *kernel);
#endif
  return function;
}

bool has_own_gradient(const c10::OperatorHandle& op) { return op.hasKernelForDispatchKey(c10::DispatchKey::Autograd); }

// PyTorch warns when a kernel is replaced, which is just what was asked for.
struct Quiet final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

void install(const c10::OperatorHandle& op, c10::DispatchKey key, Serve serve, const Entry* entry) {
  const c10::DeviceType type = c10::dispatchKeyToDeviceType(key);
  const c10::DispatchKey autograd = c10::getAutogradKeyFromBackend(c10::toBackendComponent(key));
  auto add = [&](c10::DispatchKey key, c10::KernelFunction function) {
    new auto(c10::Dispatcher::singleton().registerImpl(op.operator_name(), key, std::move(function), std::nullopt,
                                                       nullptr, "Gemcut"));
  };
  auto add_for_autograd = [&](auto kernel) {
    add(autograd, c10::KernelFunction::makeFromBoxedFunctor(std::move(kernel)));
  };
  const bool is_own = place_of(type) == Place::OWN;
  const bool is_attention = op.schema().name() == "aten::scaled_dot_product_attention";
  if (is_attention || op.schema().name() == "aten::max_pool2d") {
    // Autograd follows a composite's parts only while it has no kernel of its own.
    const c10::SafeKernelFunction composite = op.getComputedKernelForDispatchKey(autograd);
    InferenceOrComposite::WithGradient with_gradient;
    if (is_attention) with_gradient = std::bind_front(attention::serve_with_gradient, serve, entry, type);
    add(key, serving(op, key, serve, entry, is_attention && !is_own ? attention::refusal : nullptr));
    return add_for_autograd(std::make_unique<InferenceOrComposite>(key, entry, composite, with_gradient));
  }
  const bool is_composite = op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
  TORCH_CHECK(!is_composite || has_own_gradient(op),
              "it is made of other ops, and replacing it would lose its gradient");
  if (!is_composite || op.hasKernelForDispatchKey(key)) {
    if (!op.schema().name().starts_with("aten::") || op.hasComputedKernelForDispatchKey(key))
      add(key, serving(op, key, serve, entry));
  } else if (is_own || type == c10::kCPU) {
    const c10::SafeKernelFunction composite = op.getComputedKernelForDispatchKey(autograd);
    add(key, serving(op, key, serve, entry));
    if (!is_own)
      add_for_autograd(
          std::make_unique<FusedOrComposite>(entry, op.getComputedKernelForDispatchKey(autograd), composite));
  }
  if (const AutogradKernel::Answer answer = note_euclidean_part(op.schema().name(), serve, entry))
    add_for_autograd(std::make_unique<AutogradKernel>(op, autograd, type, entry, answer));
}

} // namespace

// Registers `name`, as in "aten::add.Tensor", on the dispatch key `key` for good. Returns null, or what went wrong.
EXPORT const char* gemcut_install(const char* name, const char* key, Serve serve, const Entry* entry) {
  return problem_in([&] {
    const std::string full = name, base = full.substr(0, full.find('.'));
    const auto op =
        c10::Dispatcher::singleton().findSchemaOrThrow(base.c_str(), base == full ? "" : name + base.size() + 1);
    Quiet quiet;
    c10::WarningUtils::WarningHandlerGuard guard(&quiet);
    install(op, c10::parseDispatchKey(key), serve, entry);
  });
}

// From here on, PrivateUse1 is Gemcut's own device.
EXPORT void gemcut_own_device(NewTensor make) { new_own_tensor = make; }

EXPORT void gemcut_verify(Recorder record) { recorder = record; }

EXPORT void gemcut_watch_route(StayedOps::Note note) { StayedOps::watch(note); }
