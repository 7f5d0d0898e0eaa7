// One call, with what Rust asks of PyTorch while it serves it: a stream, threads, memory and random state.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>
#ifdef GEMCUT_CUDA
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#endif

#include "describe.h"
#include "settings.h"

// PyTorch's stable C functions, which spare us the CUDA headers and OpenMP.
#pragma GCC visibility push(default)
extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t device, void** stream);
extern "C" int32_t torch_parallel_for(int64_t begin, int64_t end, int64_t grain, void (*)(int64_t, int64_t, void*),
                                      void*);
#pragma GCC visibility pop

// While one of these lives, its thread's calls go to PyTorch's own kernels.
class LeaveToPyTorch {
 public:
  LeaveToPyTorch() {
    ++in_thread_;
    ++in_process_;
  }
  ~LeaveToPyTorch() {
    --in_thread_;
    --in_process_;
  }
  // Finding a thread's variable takes a call into the loader.
  static bool is_alive() { return in_process_.load(std::memory_order_relaxed) != 0 && in_thread_ != 0; }

 private:
  static inline thread_local int in_thread_ = 0;
  static inline std::atomic<int> in_process_ = 0;
};

// Lives across PyTorch's kernel. If that throws, it adds one to the counter that Rust gave with its decline.
class ErrorCounter {
 public:
  void watch(const Wire& declined) {
    counter_ = declined.raised;
    if (counter_) in_flight_ = std::uncaught_exceptions();
  }
  ~ErrorCounter() {
    if (counter_ && std::uncaught_exceptions() > in_flight_) counter_->fetch_add(1, std::memory_order_relaxed);
  }

 private:
  std::atomic<uint64_t>* counter_ = nullptr;
  int in_flight_ = 0;
};

class Call : public Description {
 public:
  c10::SmallVector<at::Tensor, 4> made;
  std::exception_ptr thrown;

  EVERY_CALL Call(size_t new_results, c10::DeviceType type) : Description(type) {
    returns = new_results;
    begin = begin_work;
    allocate = make_tensor;
    draw = draw_state;
    setting = read_setting;
    fail = keep_failure;
  }
  EVERY_CALL ~Call() {}

  at::Tensor take_result(size_t position) {
    return undefined >> position & 1 ? at::Tensor() : std::move(made[position]);
  }

 private:
  // An exception must not unwind through Rust.
  template <class Work> static bool keeping_exception(Wire* wire, Work work) {
    Call& call = *static_cast<Call*>(wire);
    try {
      work(call);
      return true;
    } catch (...) {
      call.thrown = std::current_exception();
      return false;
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

  static void* handle_of(const auto& stream) {
    if constexpr (requires { stream.native_handle(); }) return stream.native_handle();
    TORCH_CHECK(false, "Gemcut needs PyTorch 2.11 or later to find the streams of ", stream.device());
  }

  static bool begin_work(Wire* wire, void** stream, Threads* threads) {
    return keeping_exception(wire, [&](Call& call) {
      if (threads) *threads = {at::in_parallel_region() ? 1 : size_t(at::get_num_threads()), run_on_threads};
      if (call.place == Place::CPU) return;
      if (call.place != Place::CUDA) {
        const c10::Stream current = c10::impl::getDeviceGuardImpl(call.device_.type())->getStream(call.device_);
        *stream = call.place == Place::OWN ? reinterpret_cast<void*>(current.id()) : handle_of(current);
        return;
      }
#if defined(GEMCUT_CUDA) || defined(GEMCUT_HIP)
      TORCH_CHECK(aoti_torch_get_current_cuda_stream(call.device_.index(), stream) == 0,
                  "Gemcut found no current stream");
#endif
    });
  }

  // Straight from the allocator where we can, which spares a trip through the dispatcher.
  static at::Tensor empty(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType dtype, c10::Device device) {
    if (device.is_cpu()) return at::detail::empty_strided_cpu(sizes, strides, dtype);
    if (place_of(device.type()) == Place::OWN) return new_own_tensor(sizes, strides, dtype, device.index());
#ifdef GEMCUT_CUDA
    if (device.is_cuda()) return at::detail::empty_strided_cuda(sizes, strides, dtype, device);
#endif
    return at::empty_strided(sizes, strides, at::TensorOptions(dtype).device(device));
  }

  static bool make_tensor(Wire* wire, int32_t dtype, size_t rank, const int64_t* sizes, const int64_t* strides,
                          void** data) {
    return keeping_exception(wire, [&](Call& call) {
      *data =
          call.made.emplace_back(empty({sizes, rank}, {strides, rank}, DTYPES[dtype], call.device_)).mutable_data_ptr();
    });
  }

  static bool draw_state(Wire* wire, uint64_t increment, Philox* out) {
    return keeping_exception(wire, [&](Call& call) {
      at::Generator generator = call.generator();
      std::lock_guard lock(generator.mutex());
      if (call.place == Place::OWN) {
        *out = {generator.current_seed(), generator.get_offset(), 0, 0};
        return generator.set_offset(out->offset + increment);
      }
#ifdef GEMCUT_CUDA
      // The generator asks the current device's stream whether it is capturing.
      const c10::DeviceGuard guard(call.device_);
      const at::PhiloxCudaState state =
          at::check_generator<at::CUDAGeneratorImpl>(generator)->philox_cuda_state(increment);
      *out = state.captured_
                 ? Philox{0, state.offset_intragraph_, uint64_t(state.seed_.ptr), uint64_t(state.offset_.ptr)}
                 : Philox{state.seed_.val, state.offset_.val, 0, 0};
#else
      TORCH_CHECK(false, "Gemcut reads only CUDA generators");
#endif
    });
  }

  static bool read_setting(Wire* wire, Setting which) {
    bool value = false;
    keeping_exception(wire, [&](Call& call) { value = is_set(which, call.device_.type()); });
    return value;
  }

  static void keep_failure(Wire* wire, Failure kind, const char* text, size_t length) {
    keeping_exception(wire, [&](Call& call) {
      // After a fault that lasts, such as a failed assertion, this throws PyTorch's own error, with its code.
      if (kind == Failure::DEVICE && (call.place == Place::CUDA || call.place == Place::PORT))
        c10::impl::getDeviceGuardImpl(call.device_.type())->getStream(call.device_).query();
      throw_failure(kind, {text, length});
    });
  }
};
