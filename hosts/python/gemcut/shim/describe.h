// Describes a call's arguments, boxed or not, for Rust, or says why they are beyond it.
#pragma once

#include <ATen/Context.h>
#include <ATen/core/IListRef.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "wire.h"

// Launching a kernel empties the processor's caches, so a call costs what it touches. This keeps its code on few pages.
#define EVERY_CALL __attribute__((hot, noinline))

// What an argument means beyond its type. One that is UPDATED is written, but is not a result.
enum class Role {
  PLAIN,
  SHAPE_ONLY,
  IN_PLACE,
  OUT,
  UPDATED,
  SCALARS,
  DTYPE,
  LAYOUT,
  DEVICE,
  PIN_MEMORY,
  MEMORY_FORMAT,
  GENERATOR
};

inline Role role_of(const c10::Argument& argument) {
  const std::string& name = argument.name();
  const bool is_written = argument.alias_info() && argument.alias_info()->isWrite();
  if (const auto list = argument.type()->cast<c10::ListType>())
    return is_written                                                    ? Role::UPDATED
           : list->getElementType()->kind() == c10::TypeKind::NumberType ? Role::SCALARS
                                                                         : Role::PLAIN;
  if (is_written) return argument.kwarg_only() ? Role::OUT : Role::IN_PLACE;
  return name.ends_with("dtype")   ? Role::DTYPE
         : name == "layout"        ? Role::LAYOUT
         : name == "device"        ? Role::DEVICE
         : name == "pin_memory"    ? Role::PIN_MEMORY
         : name == "memory_format" ? Role::MEMORY_FORMAT
         : name == "generator"     ? Role::GENERATOR
                                   : Role::PLAIN;
}

// Newer releases of PyTorch have no named tensors.
inline bool has_names(const auto& impl) {
  if constexpr (requires { impl.has_named_tensor_meta(); }) return impl.has_named_tensor_meta();
  return false;
}

class Description : public Wire {
 public:
  explicit Description(c10::DeviceType type) : device_(type) {}

  // The next argument, which must outlive the description. Returns whether the call may still be served.
  template <class Value> EVERY_CALL bool add(const Value& value, Role role) {
    refusal = describe(value, role, role == Role::OUT ? written_.emplace_back() : arguments_.emplace_back());
    if (role == Role::IN_PLACE) written_.push_back(arguments_.back());
    return !refusal;
  }

  // Follows the last argument.
  EVERY_CALL void finish() {
    arguments = {arguments_.data(), arguments_.size()};
    list = {list_.data(), list_.size()};
    written = {written_.data(), written_.size()};
    refusal = number_dtype(c10::get_default_dtype_as_scalartype(), default_dtype);
    if (device_.is_cpu()) return;
    if (!device_.has_index()) {
      at::globalContext().lazyInitDevice(device_.type());
      device_ = c10::impl::getDeviceGuardImpl(device_.type())->getDevice();
    }
    place = place_of(device_.type());
    index = device_.index();
  }

  void add_all(c10::ArrayRef<c10::IValue> values, c10::ArrayRef<Role> roles) {
    for (size_t i = 0; i < values.size(); ++i)
      if (!add(values[i], roles[i])) return;
    finish();
  }

  size_t list_length() const { return list_length_.value_or(0); }

  at::Generator generator() const { return generator_ ? *generator_ : at::globalContext().defaultGenerator(device_); }

 protected:
  c10::Device device_;

 private:
  static constexpr const char* UNKNOWN_LIST = "a list is symbolic, or of an unknown kind";
  bool has_tensor_ = false;
  std::optional<size_t> list_length_;
  c10::SmallVector<Argument, 10> arguments_;
  c10::SmallVector<Argument, 4> list_;
  c10::SmallVector<Argument, 2> written_;
  // It never grows past this room, so that pointers into it last.
  c10::SmallVector<at::DimVector, 6> integers_;
  std::optional<at::Generator> generator_;
  std::string text_;

  // Each of these returns why the call is declined, or null. `out` starts as zeros.
  static const char* number_dtype(at::ScalarType type, int32_t& number) {
    number = std::find(std::begin(DTYPES), std::end(DTYPES), type) - DTYPES;
    return number == std::size(DTYPES) ? "the dtype is not one of Gemcut's" : nullptr;
  }

  template <class Number> static const char* describe_number(Number number, Argument& out) {
    if constexpr (std::is_same_v<Number, double>) {
      out.kind = Argument::REAL;
      out.real = number;
    } else {
      out.kind = std::is_same_v<Number, bool> ? Argument::BOOL : Argument::INTEGER;
      out.integer = number;
    }
    return nullptr;
  }

  static const char* describe_wrapped_number(const at::Tensor& tensor, Argument& out) {
    const void* data = tensor.const_data_ptr();
    switch (tensor.scalar_type()) {
      case at::kDouble:
        return describe_number(*static_cast<const double*>(data), out);
      case at::kLong:
        return describe_number(*static_cast<const int64_t*>(data), out);
      case at::kBool:
        return describe_number(*static_cast<const bool*>(data), out);
      default:
        return "a number is complex, or too large";
    }
  }

  EVERY_CALL const char* describe(const at::Tensor& tensor, Role role, Argument& out) {
    if (!tensor.defined()) return role == Role::PLAIN || role == Role::UPDATED ? nullptr : "a tensor is undefined";
    if (tensor.layout() != at::kStrided || (role != Role::SHAPE_ONLY && !tensor.has_storage()))
      return "a tensor is not strided";
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (impl.is_conj() || impl.is_neg() || impl._is_zerotensor() || has_names(impl))
      return "a tensor is lazily conjugated, negated or zero, or has names";
    if (impl.is_wrapped_number())
      return role == Role::PLAIN && impl.is_cpu() ? describe_wrapped_number(tensor, out) : "a number is written";
    // PyTorch resizes it. Planning would refuse it too, but takes microseconds to say why.
    if (role == Role::OUT && impl.numel() == 0) return "an `out=` is empty";
    const c10::Device device = tensor.device();
    if (device.type() != device_.type() || (device_.has_index() && device != device_))
      return "the tensors are on two devices";
    if (const char* refusal = number_dtype(tensor.scalar_type(), out.dtype)) return refusal;
    out.kind = Argument::TENSOR;
    out.count = tensor.dim();
    out.sizes = tensor.sizes().data();
    out.strides = tensor.strides().data();
    const bool is_first = !std::exchange(has_tensor_, true);
    device_ = device;
    if (role == Role::SHAPE_ONLY) {
      out.data = reinterpret_cast<void*>(alignof(std::max_align_t));
      return nullptr;
    }

    // A storage can be shrunk under its tensor, as sharded training does.
    size_t end = tensor.storage_offset() + 1;
    for (size_t dim = 0; dim < out.count; ++dim) end += (out.sizes[dim] - 1) * out.strides[dim];
    const size_t needed = tensor.numel() == 0 ? 0 : end * tensor.element_size(), held = tensor.storage().nbytes();
    if (needed > held) return "a tensor is larger than its storage";
    out.data = role == Role::PLAIN ? tensor.const_data_ptr() : tensor.mutable_data_ptr();
    if (is_first) spans_storage = tensor.storage_offset() == 0 && needed == held;
    return nullptr;
  }

  const char* describe_items(const auto& items, Role role) {
    const size_t length = *(list_length_ = list_length_.value_or(items.size())), end = list_.size() + length;
    if (items.size() != length && items.size() != 0) return "the lists differ in length";
    for (const auto& item : items)
      if (const char* refusal = describe(item, role, list_.emplace_back())) return refusal;
    list_.resize(end);
    return nullptr;
  }

  const char* describe_list(const c10::IValue& value, Role role, Argument& out) {
    const auto items = value.toListRef();
    if (role == Role::SCALARS) return describe_items(items, Role::PLAIN);
    if (value.isTensorList() || value.isOptionalTensorList()) return describe_items(items, role);
    if (integers_.size() == integers_.capacity()) return "there are too many lists";
    at::DimVector& integers = integers_.emplace_back();
    for (const c10::IValue& item : items) {
      if (!item.isInt() && !item.isBool()) return UNKNOWN_LIST;
      integers.push_back(item.isInt() ? item.toInt() : item.toBool());
    }
    return describe(at::IntArrayRef(integers), Role::PLAIN, out);
  }

  const char* describe_device(c10::Device device) {
    if (device.type() != device_.type()) return "the device is of another type";
    if (device.is_cpu()) return nullptr;
    // Without an index it is the current device, which need not be the tensor's.
    if (has_tensor_ && !device.has_index()) device = c10::impl::getDeviceGuardImpl(device.type())->getDevice();
    if (has_tensor_ && device != device_) return "the tensors are on two devices";
    device_ = device;
    return nullptr;
  }

  EVERY_CALL const char* describe(const c10::IValue& value, Role role, Argument& out) {
    if (value.isTensor()) return describe(value.toTensor(), role, out);
    if (value.isNone()) return nullptr;
    switch (role) {
      case Role::DTYPE:
        out.kind = Argument::DTYPE;
        return number_dtype(value.toScalarType(), out.dtype);
      case Role::LAYOUT:
        return value.toLayout() == at::kStrided ? nullptr : "the layout is not strided";
      case Role::PIN_MEMORY:
        return value.toBool() ? "pinned memory is asked for" : nullptr;
      case Role::MEMORY_FORMAT:
        memory_format = int32_t(value.toMemoryFormat());
        return nullptr;
      case Role::DEVICE:
        return describe_device(value.toDevice());
      case Role::GENERATOR:
        generator_ = value.toGenerator();
        return generator_->defined() && generator_->device().type() == device_.type()
                   ? nullptr
                   : "the generator is for another device";
      default:
        break;
    }
    if (value.isInt()) return describe_number(value.toInt(), out);
    if (value.isDouble()) return describe_number(value.toDouble(), out);
    if (value.isBool()) return describe_number(value.toBool(), out);
    if (value.isString()) return describe(value.toStringView(), role, out);
    return value.isList() ? describe_list(value, role, out) : "an argument is symbolic, or of an unknown kind";
  }

  // Unboxed arguments are boxed one at a time, but for those whose box would be on the heap.
  template <class Value> const char* describe(const Value& value, Role role, Argument& out) {
    return describe(c10::IValue(value), role, out);
  }
  template <class Value> const char* describe(const std::optional<Value>& value, Role role, Argument& out) {
    return value ? describe(*value, role, out) : nullptr;
  }
  template <class Item> const char* describe(const c10::OptionalArrayRef<Item>& items, Role role, Argument& out) {
    return items ? describe(*items, role, out) : nullptr;
  }
  const char* describe(const at::ITensorListRef& items, Role, Argument&) { return describe_items(items, Role::PLAIN); }
  const char* describe(std::string_view word, Role, Argument&) {
    text_ = word;
    text = text_.c_str();
    return nullptr;
  }
  const char* describe(at::IntArrayRef items, Role, Argument& out) {
    out.kind = Argument::INTEGERS;
    out.sizes = items.data();
    out.count = items.size();
    return nullptr;
  }
  const char* describe(c10::SymIntArrayRef items, Role role, Argument& out) {
    const std::optional<at::IntArrayRef> plain = c10::asIntArrayRefSlowOpt(items);
    return plain ? describe(*plain, role, out) : UNKNOWN_LIST;
  }
};
