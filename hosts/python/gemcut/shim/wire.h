// The plain structs that Rust reads. They are those of hosts/python/src/torch/wire.rs.
#pragma once

#include <ATen/core/Tensor.h>

#include <atomic>

constexpr c10::ScalarType DTYPES[] = {c10::kDouble, c10::kFloat, c10::kHalf, c10::kBFloat16, c10::kLong,
                                      c10::kInt,    c10::kShort, c10::kChar, c10::kByte,     c10::kBool};
enum Status : int32_t { SERVED, DECLINED, FAILED };
enum Setting : int32_t {
  ALLOW_TF32,
  CUSTOM_MATMUL,
  CUSTOM_F16_MATMUL,
  CUSTOM_BF16_MATMUL,
  DETERMINISTIC,
  NEWER_THAN_TESTED,
  CHANNELS_LAST_CONVOLUTION
};
enum class Goal : uint8_t { RUN, PLAN, CHECK_DEVICE };
enum class Failure : int32_t { OTHER, DEVICE, OUT_OF_MEMORY };
// PORT is a vendor's own port of PyTorch, and OWN is the device that gemcut.device() gives.
enum class Place : uint8_t { CPU, CUDA, PORT, OWN };

[[noreturn]] inline void throw_failure(Failure kind, std::string_view text) {
  const std::string message = "gemcut: " + std::string(text);
  TORCH_CHECK_WITH(OutOfMemoryError, kind != Failure::OUT_OF_MEMORY, message);
  TORCH_CHECK(kind == Failure::DEVICE, message);
  constexpr int32_t UNKNOWN_ERROR = 999;
  throw c10::AcceleratorError({__func__, __FILE__, uint32_t(__LINE__)}, UNKNOWN_ERROR, message);
}

using NewTensor = at::Tensor (*)(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType, c10::DeviceIndex);
// Null unless Gemcut has PyTorch's slot for an outside device.
inline NewTensor new_own_tensor;

inline Place place_of(c10::DeviceType type) {
  if (type == c10::kCPU || type == c10::kCUDA) return type == c10::kCPU ? Place::CPU : Place::CUDA;
  return type == c10::kPrivateUse1 && new_own_tensor ? Place::OWN : Place::PORT;
}

struct Argument {
  enum Kind : int32_t { NOTHING, TENSOR, INTEGER, REAL, INTEGERS, DTYPE, BOOL } kind;
  int32_t dtype;
  int64_t integer;
  double real;
  const void* data;
  size_t count;
  const int64_t *sizes, *strides;
};

struct Arguments {
  const Argument* first;
  size_t count;
};
struct Philox {
  uint64_t seed, offset, seed_address, offset_address;
};
struct Threads {
  size_t count;
  void (*run)(size_t, void (*)(void*), void*);
};

struct Wire {
  const char* refusal = nullptr;
  Place place = Place::CPU;
  uint8_t index = 0;
  Arguments arguments{}, list{}, written{};
  const char* text = nullptr;
  int32_t memory_format = -1, default_dtype = 0;
  uint8_t undefined = 0;
  bool spans_storage = false;
  Goal goal = Goal::RUN;
  std::atomic<uint64_t>* raised = nullptr;
  size_t returns;
  bool (*begin)(Wire*, void**, Threads*);
  bool (*allocate)(Wire*, int32_t, size_t, const int64_t*, const int64_t*, void**);
  bool (*draw)(Wire*, uint64_t, Philox*);
  bool (*setting)(Wire*, Setting);
  void (*fail)(Wire*, Failure, const char*, size_t);
};

// The start of Rust's entry for an overload: its mode in each Place.
struct Entry {
  enum Mode : uint8_t { OFF, EXCLUDED, BY_DEFAULT, ALWAYS };
  std::atomic<Mode> modes[4];
  Mode mode(c10::DeviceType type) const { return modes[int(place_of(type))].load(std::memory_order_relaxed); }
  bool is_on(c10::DeviceType type) const { return mode(type) >= BY_DEFAULT; }
};
using Serve = Status (*)(const Entry*, Wire*);
