// A generator is a seed and a count of the Philox counters that it has used, the same on every device.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Generator.h>

#include "guard.h"

class PhiloxGenerator final : public c10::GeneratorImpl {
 public:
  explicit PhiloxGenerator(c10::DeviceIndex index)
      : GeneratorImpl({GEMCUT, index}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  void set_offset(uint64_t offset) override { state_.offset = offset; }
  uint64_t get_offset() const override { return state_.offset; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state_.seed;
  }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    TORCH_CHECK(state.numel() == sizeof(State), "a gemcut generator's state has ", sizeof(State), " bytes, got ",
                state.numel());
    std::memcpy(&state_, state.data(), sizeof(State));
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase state = at::detail::empty_cpu({sizeof(State)}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), &state_, sizeof(State));
    return state.getIntrusivePtr();
  }

 private:
  struct State {
    uint64_t seed, offset;
  } state_{c10::default_rng_seed_val, 0};

  GeneratorImpl* clone_impl() const override {
    auto* copy = new PhiloxGenerator(device().index());
    copy->state_ = state_;
    return copy;
  }
};

// Any index below MAX_DEVICES has one, so that a seed also reaches the plugins that are loaded after it is set.
inline const at::Generator& default_generator(c10::DeviceIndex index) {
  static const auto& generators = *[] {
    auto* all = new std::array<at::Generator, MAX_DEVICES>;
    for (int index = 0; index < MAX_DEVICES; ++index) (*all)[index] = at::make_generator<PhiloxGenerator>(index);
    return all;
  }();
  return generators[index >= 0 && index < MAX_DEVICES ? index : checked(index)];
}
