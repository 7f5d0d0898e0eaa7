// The copies that Gemcut's `copy_` op does not make: between devices, and of dtypes that a device cannot compute in.
#pragma once

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <ATen/ops/_local_scalar_dense_native.h>

#include "tensors.h"

// The kernel that runs an op on the CPU, and counts it.
inline std::optional<c10::SafeKernelFunction> cpu_fallback;

// While one lives, its thread's copies use no kernel. A copy that the device declines thus never leads to another.
struct WithoutKernels {
  static inline thread_local int depth = 0;
  WithoutKernels() { ++depth; }
  ~WithoutKernels() { --depth; }
};

// From its first element to the end of its last.
inline size_t extent(const at::Tensor& x) {
  return at::detail::computeStorageNbytes(x.sizes(), x.strides(), x.element_size());
}

inline void check_storage(const at::Tensor& x) {
  TORCH_CHECK(x.storage_offset() * x.element_size() + extent(x) <= x.storage().nbytes(), "a tensor of sizes ",
              x.sizes(), " is larger than its storage of ", x.storage().nbytes(), " bytes");
}

inline bool have_same_meaning(const at::Tensor& a, const at::Tensor& b) {
  return a.dtype() == b.dtype() && a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg();
}

inline bool have_same_bytes(const at::Tensor& a, const at::Tensor& b) {
  const bool in_same_order = a.strides() == b.strides() || (a.is_contiguous() && b.is_contiguous());
  return have_same_meaning(a, b) && a.sizes() == b.sizes() && in_same_order && a.is_non_overlapping_and_dense();
}

inline void copy_bytes(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  check(api.copy(current_queue(to.device()), to.mutable_data_ptr(), current_queue(from.device()), from.const_data_ptr(),
                 extent(from), non_blocking));
}

// An unwritten tensor that reads its memory as `like` does.
inline at::Tensor laid_out_as(const at::Tensor& like, c10::Device device) {
  const at::Tensor x = device.is_cpu()
                           ? at::Tensor(at::detail::empty_strided_cpu(like.sizes(), like.strides(), like.scalar_type()))
                           : new_tensor(like.sizes(), like.strides(), like.scalar_type(), device.index());
  x._set_conj(like.is_conj());
  x._set_neg(like.is_neg());
  return x;
}

// All of its extent, gaps included.
inline at::Tensor moved_to(const at::Tensor& x, c10::Device device) {
  const at::Tensor moved = laid_out_as(x, device);
  copy_bytes(moved, x, false);
  return moved;
}

// Its memory, as integers that any device can move.
inline at::Tensor as_words(const at::Tensor& x) {
  const at::ScalarType word = x.element_size() % 4 == 0 ? at::kInt : at::kByte;
  const int64_t count = x.element_size() / c10::elementSize(word);
  at::DimVector sizes(x.sizes()), strides(x.strides());
  for (int64_t& stride : strides) stride *= count;
  sizes.push_back(count);
  strides.push_back(1);
  at::Tensor words = new_tensor({0}, {1}, word, x.device().index());
  return set_storage(words, x.storage(), x.storage_offset() * count, sizes, strides);
}

inline void copy_within_device(const at::Tensor& to, const at::Tensor& from) {
  const bool is_first_try = WithoutKernels::depth == 0, may_overlap = to.is_alias_of(from);
  const WithoutKernels scope;
  if (is_first_try && (may_overlap || have_same_meaning(to, from))) {
    const at::Tensor source = may_overlap ? moved_to(from, from.device()) : from;
    have_same_meaning(to, from) ? as_words(to).copy_(as_words(source.expand(to.sizes()))) : to.copy_(source);
    return;
  }
  torch::jit::Stack stack{from, to, false};
  cpu_fallback->callBoxed(c10::Dispatcher::singleton().findSchemaOrThrow("aten::_copy_from", ""), KEYS, &stack);
}

// The host converts, since it has every dtype.
inline void copy_from_host(const at::Tensor& to, const at::Tensor& from) {
  const bool is_dense = to.is_non_overlapping_and_dense();
  if (is_dense || WithoutKernels::depth > 0) {
    // The gaps between its elements must keep their values.
    const at::Tensor staged = is_dense ? laid_out_as(to, at::kCPU) : moved_to(to, at::kCPU);
    return copy_bytes(to, staged.copy_(from), false);
  }
  to.copy_(moved_to(from.to(to.scalar_type()).contiguous(), to.device()));
}

inline void copy_from_device(const at::Tensor& to, const at::Tensor& from) {
  const bool is_mostly_gaps = extent(from) > 2 * from.nbytes() + (64 << 10);
  const bool packs = is_mostly_gaps && WithoutKernels::depth == 0 && !from.is_conj() && !from.is_neg();
  to.copy_(moved_to(packs ? from.contiguous() : from, to.device()));
}

inline at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  TORCH_CHECK(at::is_expandable_to(from.sizes(), to.sizes()), "a tensor of sizes ", from.sizes(),
              " cannot be copied into one of sizes ", to.sizes());
  if (to.numel() == 0) return to;
  auto is_foreign = [](const at::Tensor& x) { return !x.is_cpu() && !x.is_privateuseone(); };
  if (is_foreign(from) || is_foreign(to)) return to.copy_(from.cpu());
  at::assert_no_internal_overlap(to);
  at::assert_no_partial_overlap(to, from);
  check_storage(to);
  check_storage(from);
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  if (have_same_bytes(to, from) && !to.is_alias_of(from)) copy_bytes(to, from, non_blocking);
  else if (to.device() == from.device()) copy_within_device(to, from);
  else if (from.is_cpu()) copy_from_host(to, from);
  else copy_from_device(to, from);
  return to;
}

inline at::Tensor copy_from_and_resize(const at::Tensor& from, const at::Tensor& to) {
  return copy_from(from, to.resize_(from.sizes()), false);
}

inline at::Scalar local_scalar_dense(const at::Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "an empty tensor has no item");
  check_storage(self);
  const at::Tensor item = at::detail::empty_cpu({}, self.scalar_type());
  check(api.copy({Queue::HOST, 0}, item.mutable_data_ptr(), current_queue(self.device()), self.const_data_ptr(),
                 self.element_size(), false));
  return at::native::_local_scalar_dense_cpu(item);
}
