// Gemcut's devices as plain functions. They are those of hosts/python/src/torch/device_api.rs.
#pragma once

#include <c10/core/Stream.h>

#include "../wire.h"

// A device's index, or HOST, and one of its streams. The default stream is 0.
struct Queue {
  static constexpr int64_t HOST = -1;
  int64_t device, stream;
};

struct Problem {
  Failure kind;
  const char* text;
  size_t length;
};

struct MemoryStats {
  int64_t allocated, peak_allocated, reserved, peak_reserved;
  int64_t allocations, frees, device_allocations, device_frees, retries, failures;
};

// Those that give a Problem give null if there was none.
struct Api {
  size_t (*count)();
  bool (*is_open)(int64_t device);
  const Problem* (*open)(int64_t device);
  bool (*runs)(int64_t device, int32_t dtype);

  const Problem* (*allocate)(Queue, bool pinned, size_t bytes, void** data);
  void (*free)(int64_t device, bool pinned, void* data);
  const Problem* (*record_stream)(Queue, void* data);
  bool (*is_pinned)(const void* data);
  const Problem* (*copy)(Queue to_queue, void* to, Queue from_queue, const void* from, size_t bytes, bool non_blocking);
  const Problem* (*memory_stats)(int64_t device, MemoryStats*);
  const Problem* (*memory_info)(int64_t device, size_t* free, size_t* total);
  const Problem* (*reset_peaks)(int64_t device);
  const Problem* (*empty_cache)();

  const Problem* (*new_stream)(int64_t device, int64_t* stream);
  const Problem* (*stream_handle)(Queue, void** handle);
  const Problem* (*query_stream)(Queue, bool* is_done);
  const Problem* (*synchronize_stream)(Queue);
  const Problem* (*synchronize_device)(int64_t device);

  const Problem* (*record_event)(void** event, Queue, bool timed);
  const Problem* (*block)(void* event, Queue);
  const Problem* (*query_event)(void* event, bool* is_done);
  const Problem* (*synchronize_event)(void* event);
  const Problem* (*seconds_between)(void* start, void* end, double* seconds);
  void (*destroy_event)(void* event);
};

inline Api api;

constexpr c10::DeviceType GEMCUT = c10::DeviceType::PrivateUse1;
constexpr int MAX_DEVICES = 64;

inline void check(const Problem* problem) {
  if (problem) throw_failure(problem->kind, {problem->text, problem->length});
}

inline Queue queue_of(const c10::Stream& stream) {
  TORCH_CHECK(stream.device_type() == GEMCUT, "expected a stream of a gemcut device, got ", stream);
  return {stream.device_index(), stream.id()};
}
