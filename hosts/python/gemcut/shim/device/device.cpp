// Makes Gemcut's devices PyTorch's PrivateUse1 device: memory, streams, generators, views and copies.
// shim.cpp adds the ops, and the Python package the fallback.

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/library.h>

#include "../export.h"
#include "autocast.h"
#include "copy.h"
#include "generator.h"

namespace {

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  c10::DeviceIndex deviceCount() const override { return api.count(); }
  bool hasPrimaryContext(c10::DeviceIndex index) const override { return api.is_open(index); }
  c10::DeviceIndex getCurrentDevice() const override { return current_device(); }
  void setCurrentDevice(c10::DeviceIndex index) const override { exchangeDevice(index); }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex index) const override {
    return c10::impl::getDeviceGuardImpl(GEMCUT)->exchangeDevice({GEMCUT, index}).index();
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex index) const override { return exchangeDevice(index); }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override { return default_generator(index); }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return at::make_generator<PhiloxGenerator>(checked(index));
  }

  bool isPinnedPtr(const void* data) const override { return api.is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_memory; }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(*storage.unsafeGetStorageImpl(), bytes);
  }
};

torch::Library& lasting_library(c10::DispatchKey key) {
  return *new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
}

void register_kernels() {
  const c10::OperatorHandle copy = c10::Dispatcher::singleton().findSchemaOrThrow("aten::_copy_from", "");
  cpu_fallback.emplace(copy.getComputedKernelForDispatchKey(c10::DispatchKey::PrivateUse1));

  torch::Library& aten = lasting_library(c10::DispatchKey::PrivateUse1);
  aten.impl("empty.memory_format", TORCH_FN(empty));
  aten.impl("empty_strided", TORCH_FN(empty_strided));
  aten.impl("resize_", TORCH_FN(resize));
  aten.impl("set_", TORCH_FN(set_empty));
  aten.impl("set_.source_Storage_storage_offset", TORCH_FN(set_storage));
  aten.impl("record_stream", TORCH_FN(record_stream));
  aten.impl("_copy_from", TORCH_FN(copy_from));
  aten.impl("_copy_from_and_resize", TORCH_FN(copy_from_and_resize));
  aten.impl("_local_scalar_dense", TORCH_FN(local_scalar_dense));
  // These touch no data. A view that reached the fallback would become a copy, and writes to it would be lost.
  aten.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  aten.impl("view", TORCH_FN(at::native::view));
  aten.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  aten.impl("unfold", TORCH_FN(at::native::unfold));
  aten.impl("view_as_real", TORCH_FN(at::native::view_as_real));
  aten.impl("view_as_complex", TORCH_FN(at::native::view_as_complex));
  aten.impl("set_.source_Storage", TORCH_FN(at::native::set_));
  aten.impl("set_.source_Tensor", TORCH_FN(at::native::set_tensor_));
  aten.impl("is_set_to", TORCH_FN(at::native::is_set_to));

  for (const c10::DispatchKey key : {c10::DispatchKey::PrivateUse1, c10::DispatchKey::AutogradPrivateUse1})
    lasting_library(key).impl("_has_compatible_shallow_copy_type", TORCH_FN(has_compatible_shallow_copy_type));
  // Their fallbacks resolve the bit with a copy, which would come back here.
  for (const c10::DispatchKey key : {c10::DispatchKey::Conjugate, c10::DispatchKey::Negative})
    if (!copy.hasKernelForDispatchKey(key))
      lasting_library(key).impl("_copy_from", torch::CppFunction::makeFallthrough());

  auto* own = new torch::Library(torch::Library::DEF, "_gemcut_device", std::nullopt, __FILE__, __LINE__);
  own->def("default_generator", [](int64_t index) { return default_generator(index); });
}

struct EngineState : torch::autograd::Engine {
  static bool has_started() { return get_default_engine().*&EngineState::thread_pool_shared_ != nullptr; }
};

} // namespace

EXPORT bool gemcut_slot_is_taken() {
  return at::isPrivateUse1HooksRegistered() || c10::impl::hasDeviceGuardImpl(GEMCUT);
}

// Autograd counts the devices once, at its first backward pass.
EXPORT bool gemcut_autograd_has_started() { return EngineState::has_started(); }

// The fallback must be registered already. Returns null, or what went wrong.
EXPORT const char* gemcut_take_slot(const Api* functions, int first, int capacity, NewTensor* make) {
  return problem_in([&] {
    api = *functions;
    first_device = first;
    c10::impl::registerDeviceGuard(GEMCUT, new Guard(capacity));
    c10::SetAllocator(GEMCUT, &device_memory);
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    register_kernels();
    register_autocast();
    *make = new_tensor;
  });
}
