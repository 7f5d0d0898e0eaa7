// PyTorch's allocators for device memory and for pinned host memory, over Gemcut's.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#include "guard.h"

// A deleter is given only the address, so there is one for each device.
template <bool PINNED> c10::DeleterFnPtr deleter_of(c10::DeviceIndex device) {
  static constexpr auto DELETERS = []<int... DEVICE>(std::integer_sequence<int, DEVICE...>) {
    return std::array<c10::DeleterFnPtr, MAX_DEVICES>{[](void* data) { api.free(DEVICE, PINNED, data); }...};
  }(std::make_integer_sequence<int, MAX_DEVICES>());
  return DELETERS[device];
}

template <bool PINNED> c10::DataPtr allocate_on(c10::DeviceIndex index, size_t bytes) {
  const c10::Device device(GEMCUT, index);
  void* data = nullptr;
  if (bytes > 0) check(api.allocate(current_queue(device), PINNED, bytes, &data));
  return {data, data, deleter_of<PINNED>(index), PINNED ? c10::Device(c10::kCPU) : device};
}

struct DeviceMemory final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override { return allocate_on<false>(current_device(), bytes); }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    const Queue queue = current_queue({GEMCUT, current_device()});
    check(api.copy(queue, to, queue, from, bytes, true));
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override { check(api.empty_cache()); }
  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    c10::impl::getDeviceGuardImpl(GEMCUT)->recordDataPtrOnStream(data, stream);
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    MemoryStats ours = read(device);
    const MemoryStats& start = starts_[checked(device)];
    c10::CachingDeviceAllocator::DeviceStats stats;
    constexpr size_t ALL = size_t(c10::CachingAllocator::StatType::AGGREGATE);
    stats.allocated_bytes[ALL].current = ours.allocated;
    stats.allocated_bytes[ALL].peak = ours.peak_allocated;
    stats.reserved_bytes[ALL].current = ours.reserved;
    stats.reserved_bytes[ALL].peak = ours.peak_reserved;
    stats.allocation[ALL].current = ours.allocations - ours.frees;
    stats.allocation[ALL].allocated = ours.allocations - start.allocations;
    stats.allocation[ALL].freed = ours.frees - start.frees;
    stats.segment[ALL].current = ours.device_allocations - ours.device_frees;
    stats.num_device_alloc = ours.device_allocations - start.device_allocations;
    stats.num_device_free = ours.device_frees - start.device_frees;
    stats.num_alloc_retries = ours.retries - start.retries;
    stats.num_ooms = ours.failures - start.failures;
    return stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex device) override { starts_[checked(device)] = read(device); }
  void resetPeakStats(c10::DeviceIndex device) override { check(api.reset_peaks(checked(device))); }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override {
    size_t free, total;
    check(api.memory_info(checked(device), &free, &total));
    return {free, total};
  }

 private:
  // What the running totals were when they were last reset.
  MemoryStats starts_[MAX_DEVICES] = {};

  static MemoryStats read(c10::DeviceIndex device) {
    MemoryStats stats;
    check(api.memory_stats(checked(device), &stats));
    return stats;
  }
};

// The current device's driver pins it.
struct PinnedMemory final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override { return allocate_on<true>(current_device(), bytes); }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

// Tensors outlive the library's own variables at exit.
inline DeviceMemory& device_memory = *new DeviceMemory;
inline PinnedMemory& pinned_memory = *new PinnedMemory;

inline void resize_storage(c10::StorageImpl& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr resized = allocate_on<false>(storage.device().index(), bytes);
  const Queue queue = current_queue(storage.device());
  check(api.copy(queue, resized.get(), queue, storage.data(), std::min(bytes, storage.nbytes()), true));
  // The copy reads it on this stream, which need not be the one that it was allocated on.
  if (storage.data()) check(api.record_stream(queue, const_cast<void*>(storage.data())));
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}
