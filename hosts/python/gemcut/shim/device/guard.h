// Each thread's current device and streams, and events.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "api.h"

// The first device that the program asked for, on which each thread starts.
inline c10::DeviceIndex first_device;

struct Current {
  c10::DeviceIndex device = -1;
  uint8_t streams[MAX_DEVICES] = {};
};
inline thread_local Current current;

inline c10::DeviceIndex current_device() { return current.device < 0 ? first_device : current.device; }

// PyTorch checks no index, and gives -1 for the current device.
inline c10::DeviceIndex checked(c10::DeviceIndex index) {
  if (index < 0) return current_device();
  check(api.open(index));
  return index;
}

inline Queue current_queue(c10::Device device) {
  if (device.is_cpu()) return {Queue::HOST, 0};
  return {device.index(), current.streams[device.index()]};
}

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  explicit Guard(c10::DeviceIndex capacity) : capacity_(capacity) {}

  c10::DeviceType type() const override { return GEMCUT; }
  // Autograd makes a thread for each device only once, so this leaves room for plugins that are loaded later.
  c10::DeviceIndex deviceCount() const noexcept override { return capacity_; }
  c10::Device getDevice() const override { return {GEMCUT, current_device()}; }
  void uncheckedSetDevice(c10::Device device) const noexcept override { current.device = device.index(); }
  void setDevice(c10::Device device) const override { current.device = checked(device.index()); }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    if (device != before) current.device = checked(device.index());
    return before;
  }

  c10::DeviceCapability getDeviceCapability(c10::Device device) const override {
    const c10::DeviceIndex index = checked(device.index());
    c10::DeviceCapability capability;
    capability.capability_data.capability_bits = 0;
    for (size_t dtype = 0; dtype < std::size(DTYPES); ++dtype)
      capability.capability_data.capability_bits |= uint64_t(api.runs(index, dtype)) << int(DTYPES[dtype]);
    return capability;
  }

  c10::Stream getStream(c10::Device device) const override {
    const c10::DeviceIndex index = checked(device.index());
    return stream(index, current.streams[index]);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return stream(checked(device.index()), 0); }
  c10::Stream getNewStream(c10::Device device, int) const override {
    const c10::DeviceIndex index = checked(device.index());
    int64_t id;
    check(api.new_stream(index, &id));
    return stream(index, id);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override { return getNewStream(device, 0); }
  c10::Stream exchangeStream(c10::Stream next) const override {
    // It refuses a stream that was never made.
    getStreamNativeHandle(next);
    return stream(next.device_index(), std::exchange(current.streams[next.device_index()], next.id()));
  }
  // It overrides a method that PyTorch 2.10 lacks.
  void* getStreamNativeHandle(const c10::Stream stream) const {
    void* handle;
    check(api.stream_handle(queue_of(stream), &handle));
    return handle;
  }
  bool queryStream(const c10::Stream& stream) const override {
    bool is_done;
    check(api.query_stream(queue_of(stream), &is_done));
    return is_done;
  }
  void synchronizeStream(const c10::Stream& stream) const override { check(api.synchronize_stream(queue_of(stream))); }
  void synchronizeDevice(c10::DeviceIndex index) const override { check(api.synchronize_device(checked(index))); }

  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
    if (data && data.device() == stream.device()) check(api.record_stream(queue_of(stream), data.get()));
  }

  // An event is null until it is first recorded.
  void record(void** event, const c10::Stream& stream, c10::DeviceIndex index, c10::EventFlag flag) const override {
    TORCH_CHECK(index < 0 || index == stream.device_index(), "an event of gemcut:", int(index),
                " cannot be recorded on ", stream.device());
    check(api.record_event(event, queue_of(stream), flag == c10::EventFlag::BACKEND_DEFAULT));
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (event) check(api.block(event, queue_of(stream)));
  }
  bool queryEvent(void* event) const override {
    bool is_done = true;
    if (event) check(api.query_event(event, &is_done));
    return is_done;
  }
  void synchronizeEvent(void* event) const override {
    if (event) check(api.synchronize_event(event));
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    TORCH_CHECK(start && end, "both events must be recorded before the time between them is asked for");
    double seconds;
    check(api.seconds_between(start, end, &seconds));
    return seconds * 1e3;
  }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    if (event) api.destroy_event(event);
  }

 private:
  c10::DeviceIndex capacity_;

  static c10::Stream stream(c10::DeviceIndex index, int64_t id) {
    return c10::Stream(c10::Stream::UNSAFE, {GEMCUT, index}, id);
  }
};
