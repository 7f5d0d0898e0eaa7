// Making tensors, resizing them, and setting their storage.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/set_native.h>
#include <c10/util/ScopeExit.h>

#include "memory.h"

constexpr c10::DispatchKeySet KEYS(c10::DispatchKey::PrivateUse1);

// The allocator works on the current device.
inline at::Tensor made_on(c10::DeviceIndex index, auto make) {
  const c10::DeviceIndex before = std::exchange(current.device, index);
  const auto restore = c10::make_scope_exit([&] { current.device = before; });
  return make();
}

// `index` has been checked.
inline at::Tensor new_tensor(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType dtype,
                             c10::DeviceIndex index) {
  return made_on(index, [&] { return at::detail::empty_strided_generic(sizes, strides, &device_memory, KEYS, dtype); });
}

inline c10::DeviceIndex index_for(std::optional<c10::Device> device, std::optional<bool> pin_memory) {
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
  return checked(device ? device->index() : -1);
}

inline at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                                std::optional<at::Layout>, std::optional<c10::Device> device,
                                std::optional<bool> pin_memory) {
  return new_tensor(sizes, strides, c10::dtype_or_default(dtype), index_for(device, pin_memory));
}

inline at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                        std::optional<c10::Device> device, std::optional<bool> pin_memory,
                        std::optional<at::MemoryFormat> format) {
  return made_on(index_for(device, pin_memory), [&] {
    return at::detail::empty_generic(sizes, &device_memory, KEYS, c10::dtype_or_default(dtype), format);
  });
}

// Makes room for a view. With no strides it is contiguous.
inline void grow(const c10::Storage& storage, at::IntArrayRef sizes, at::IntArrayRef strides, int64_t offset,
                 size_t element) {
  at::detail::check_size_nonnegative(sizes);
  if (std::ranges::count(sizes, 0)) return;
  const size_t bytes = strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, element, offset)
                                       : at::detail::computeStorageNbytes(sizes, strides, element, offset);
  if (bytes > storage.nbytes()) resize_storage(*storage.unsafeGetStorageImpl(), bytes);
}

inline const at::Tensor& resize(const at::Tensor& self, at::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(format != at::MemoryFormat::Preserve, "Unsupported memory format", *format);
  if (self.sizes() != sizes) {
    grow(self.storage(), sizes, {}, self.storage_offset(), self.element_size());
    self.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  }
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return self;
}

// The CPU's kernel does the rest, but would grow the storage as if it were in host memory.
inline at::Tensor& set_storage(at::Tensor& self, c10::Storage storage, int64_t offset, at::IntArrayRef sizes,
                               at::IntArrayRef strides) {
  TORCH_CHECK(storage.device() == self.device(), "Attempted to set the storage of a tensor on device \"", self.device(),
              "\" to a storage on different device \"", storage.device(), "\"");
  TORCH_CHECK(offset >= 0, "Tensor: invalid storage offset ", offset);
  grow(storage, sizes, strides, offset, self.element_size());
  return at::native::set_storage_cpu_(self, std::move(storage), offset, sizes, strides);
}

inline at::Tensor& set_empty(at::Tensor& self) {
  return set_storage(self, new_tensor({0}, {1}, at::kByte, self.device().index()).storage(), 0, {0}, {});
}

// Module.to keeps each Parameter, and so tied weights and optimisers' references, only if this allows it.
inline bool has_compatible_shallow_copy_type(const at::Tensor& self, const at::Tensor& from) {
  auto is_plain = [](const at::Tensor& x) {
    return (x.is_cpu() || x.is_privateuseone()) && x.key_set().has(c10::DispatchKey::Dense);
  };
  return (is_plain(self) && is_plain(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

inline void record_stream(at::Tensor& self, c10::Stream stream) {
  queue_of(stream);
  device_memory.recordStream(self.storage().data_ptr(), stream);
}
