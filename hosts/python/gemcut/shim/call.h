// One boxed call, described for Rust. The plain structs are those of hosts/python/src/torch/wire.rs.
#pragma once

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>
#ifdef GEMCUT_CUDA
#include <ATen/cuda/CUDAGeneratorImpl.h>
#endif

// PyTorch's stable C functions, which spare us the CUDA headers and OpenMP.
#pragma GCC visibility push(default)
extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t device, void** stream);
extern "C" int32_t torch_parallel_for(int64_t begin, int64_t end, int64_t grain, void (*)(int64_t, int64_t, void*), void*);
#pragma GCC visibility pop

constexpr at::ScalarType DTYPES[] = {at::kDouble, at::kFloat, at::kHalf, at::kBFloat16, at::kLong,
                                     at::kInt,    at::kShort, at::kChar, at::kByte,     at::kBool};
enum Status : int32_t { SERVED, DECLINED, FAILED };

struct Argument {
  enum Kind : int32_t { NOTHING, TENSOR, INTEGER, REAL, INTEGERS, DTYPE } kind;
  int32_t dtype;
  int64_t integer;
  double real;
  const void* data;
  size_t count;
  const int64_t *sizes, *strides;
};

struct Philox { uint64_t seed, offset, seed_address, offset_address; };
struct Threads { size_t count; void (*run)(size_t, void (*)(void*), void*); };

struct Wire {
  const char* refusal;
  int64_t ordinal;
  const Argument* arguments;
  size_t count;
  bool spans_storage, only_asks;
  size_t returns;
  bool (*begin)(Wire*, void**, Threads*);
  bool (*allocate)(Wire*, int32_t, size_t, const int64_t*, const int64_t*, void**);
  bool (*draw)(Wire*, uint64_t, Philox*);
  void (*fail)(Wire*, const char*, size_t);
};

// The start of Rust's entry for an overload: its mode on the CPU key and on the GPU key, where 0 is off.
struct Entry {
  std::atomic<uint8_t> modes[2];
  bool is_on(c10::DeviceType type) const { return modes[type != at::kCPU].load(std::memory_order_relaxed) != 0; }
};
using Serve = Status (*)(const Entry*, Wire*);

// While one of these lives, its thread's calls go to PyTorch's own kernels.
struct LeaveToPyTorch {
  static inline thread_local int depth = 0;
  LeaveToPyTorch() { ++depth; }
  ~LeaveToPyTorch() { --depth; }
};

// What an argument means beyond its type.
enum class Role { PLAIN, SHAPE_ONLY, WRITTEN, DTYPE, LAYOUT, DEVICE, PIN_MEMORY, GENERATOR };

inline Role role_of(const c10::Argument& argument) {
  const std::string& name = argument.name();
  if (argument.alias_info() && argument.alias_info()->isWrite()) return Role::WRITTEN;
  return name == "dtype" ? Role::DTYPE : name == "layout" ? Role::LAYOUT : name == "device" ? Role::DEVICE
       : name == "pin_memory" ? Role::PIN_MEMORY : name == "generator" ? Role::GENERATOR : Role::PLAIN;
}

class Call : public Wire {
 public:
  c10::SmallVector<at::Tensor, 3> made;
  std::exception_ptr thrown;

  Call(c10::ArrayRef<c10::IValue> values, c10::ArrayRef<Role> roles, size_t returns, c10::DeviceType type)
      : Wire{nullptr, -1, nullptr, values.size(), false, false, returns, begin_work, make_tensor, draw_state, keep_failure},
        device_(type) {
    for (size_t i = 0; i < values.size() && !refusal; ++i) refusal = describe(values[i], roles[i], described_.emplace_back());
    arguments = described_.data();
    if (refusal || device_.is_cpu()) return;
    if (!device_.has_index()) {
      at::globalContext().lazyInitDevice(type);
      device_ = c10::impl::getDeviceGuardImpl(type)->getDevice();
    }
    ordinal = device_.index();
  }

  at::Generator generator() const { return generator_ ? *generator_ : at::globalContext().defaultGenerator(device_); }

 private:
  c10::Device device_;
  bool has_tensor_ = false;
  c10::SmallVector<Argument, 8> described_;
  // An argument has at most one list, and none of our overloads has two.
  at::DimVector integers_;
  std::optional<at::Generator> generator_;
  c10::OptionalDeviceGuard guard_;

  static const char* set_dtype(at::ScalarType type, Argument& out) {
    out.dtype = std::find(std::begin(DTYPES), std::end(DTYPES), type) - DTYPES;
    return out.dtype == std::size(DTYPES) ? "the dtype is not one of Gemcut's" : nullptr;
  }

  // Each of these returns why the call is declined, or null.
  const char* describe_tensor(const at::Tensor& tensor, Role role, Argument& out) {
    if (!tensor.defined() || tensor.layout() != at::kStrided || (role != Role::SHAPE_ONLY && !tensor.has_storage()))
      return "a tensor is not strided";
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (impl.is_conj() || impl.is_neg() || impl._is_zerotensor() || impl.is_wrapped_number() || impl.has_named_tensor_meta())
      return "a tensor is lazily conjugated, negated or zero, is a wrapped number, or has names";
    if (tensor.device().type() != device_.type() || (has_tensor_ && tensor.device() != device_)) return "the tensors are on two devices";
    if (const char* refusal = set_dtype(tensor.scalar_type(), out)) return refusal;
    out.kind = Argument::TENSOR, out.count = tensor.dim(), out.sizes = tensor.sizes().data(), out.strides = tensor.strides().data();
    const bool is_first = !std::exchange(has_tensor_, true);
    device_ = tensor.device();
    if (role == Role::SHAPE_ONLY) return out.data = reinterpret_cast<void*>(alignof(std::max_align_t)), nullptr;

    // A storage can be shrunk under its tensor, as sharded training does.
    size_t end = tensor.storage_offset() + 1;
    for (size_t dim = 0; dim < out.count; ++dim) end += (out.sizes[dim] - 1) * out.strides[dim];
    const size_t needed = tensor.numel() == 0 ? 0 : end * tensor.element_size(), held = tensor.storage().nbytes();
    if (needed > held) return "a tensor is larger than its storage";
    out.data = role == Role::WRITTEN ? tensor.mutable_data_ptr() : tensor.const_data_ptr();
    if (is_first) spans_storage = tensor.storage_offset() == 0 && needed == held;
    return nullptr;
  }

  const char* describe(const c10::IValue& value, Role role, Argument& out) {
    out = {};
    if (role == Role::DTYPE) {
      out.kind = Argument::DTYPE;
      return set_dtype(value.isNone() ? c10::get_default_dtype_as_scalartype() : value.toScalarType(), out);
    }
    if (value.isNone()) return nullptr;
    switch (role) {
      case Role::LAYOUT: return value.toLayout() == at::kStrided ? nullptr : "the layout is not strided";
      case Role::PIN_MEMORY: return value.toBool() ? "pinned memory is asked for" : nullptr;
      case Role::DEVICE:
        if (value.toDevice().type() != device_.type()) return "the device is of another type";
        return device_ = value.toDevice(), nullptr;
      case Role::GENERATOR:
        generator_ = value.toGenerator();
        return generator_->defined() && generator_->device().type() == device_.type() ? nullptr : "the generator is for another device";
      default: break;
    }
    if (value.isTensor()) return describe_tensor(value.toTensor(), role, out);
    if (value.isInt()) return out.kind = Argument::INTEGER, out.integer = value.toInt(), nullptr;
    if (value.isDouble()) return out.kind = Argument::REAL, out.real = value.toDouble(), nullptr;
    if (!value.isIntList() || !integers_.empty()) return "an argument is symbolic, or of an unknown kind";
    integers_ = value.toDimVector();
    return out.kind = Argument::INTEGERS, out.sizes = integers_.data(), out.count = integers_.size(), nullptr;
  }

  // An exception must not unwind through Rust.
  template <class Work> static bool keeping_exception(Wire* wire, Work work) {
    Call& call = *static_cast<Call*>(wire);
    try {
      return work(call), true;
    } catch (...) {
      return call.thrown = std::current_exception(), false;
    }
  }

  static void run_on_threads(size_t threads, void (*work)(void*), void* context) {
    std::pair job{work, context};
    auto once = [](int64_t, int64_t, void* job) {
      auto [work, context] = *static_cast<std::pair<void (*)(void*), void*>*>(job);
      work(context);
    };
    // The work shares itself out among those who call it, so a failure to find threads leaves it to this one.
    if (torch_parallel_for(0, threads, 1, once, &job) != 0) work(context);
  }

  static bool begin_work(Wire* wire, void** stream, Threads* threads) {
    return keeping_exception(wire, [&](Call& call) {
      if (call.device_.is_cpu()) {
        *threads = {at::in_parallel_region() ? 1 : size_t(at::get_num_threads()), run_on_threads};
        return;
      }
#if defined(GEMCUT_CUDA) || defined(GEMCUT_HIP)
      call.guard_.reset_device(call.device_);
      TORCH_CHECK(aoti_torch_get_current_cuda_stream(call.device_.index(), stream) == 0, "Gemcut found no current stream");
#endif
    });
  }

  static bool make_tensor(Wire* wire, int32_t dtype, size_t rank, const int64_t* sizes, const int64_t* strides, void** data) {
    return keeping_exception(wire, [&](Call& call) {
      const auto options = at::TensorOptions(DTYPES[dtype]).device(call.device_);
      *data = call.made.emplace_back(at::empty_strided({sizes, rank}, {strides, rank}, options)).mutable_data_ptr();
    });
  }

  static bool draw_state(Wire* wire, uint64_t increment, Philox* out) {
    return keeping_exception(wire, [&](Call& call) {
#ifdef GEMCUT_CUDA
      at::Generator generator = call.generator();
      std::lock_guard lock(generator.mutex());
      const at::PhiloxCudaState state = at::check_generator<at::CUDAGeneratorImpl>(generator)->philox_cuda_state(increment);
      *out = state.captured_ ? Philox{0, state.offset_intragraph_, uint64_t(state.seed_.ptr), uint64_t(state.offset_.ptr)}
                             : Philox{state.seed_.val, state.offset_.val, 0, 0};
#else
      TORCH_CHECK(false, "Gemcut reads only CUDA generators");
#endif
    });
  }

  static void keep_failure(Wire* wire, const char* message, size_t length) {
    keeping_exception(wire, [&](Call&) { TORCH_CHECK(false, "gemcut: ", std::string_view(message, length)); });
  }
};
