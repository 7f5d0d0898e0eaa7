// scaled_dot_product_attention, which PyTorch makes of other ops and which has no gradient of its own.
#pragma once

#include <ATen/SDPBackend.h>
#include <ATen/ops/_fused_sdp_choice.h>

#include <algorithm>

#include "composite.h"

namespace attention {

enum { QUERY, KEY, VALUE, MASK, DROPOUT_P, IS_CAUSAL, SCALE, ENABLE_GQA, ARGUMENTS };

// Only a call that PyTorch would give to a fused kernel is served. Its other way has more derivatives, and programs ask
// for it by name.
inline const char* refusal(c10::ArrayRef<c10::IValue> given) {
  const at::Tensor &query = given[QUERY].toTensor(), &value = given[VALUE].toTensor();
  if (!query.is_cpu() && !query.is_cuda()) return "the layout of PyTorch's result on this device is unknown";
  for (const at::Tensor& x : {query, given[KEY].toTensor(), value})
    if (x.dim() != 4 || x.dtype() != query.dtype()) return "the tensors are not 4-d, and of one dtype";
  const auto backend = at::SDPBackend(at::_fused_sdp_choice(
      query, given[KEY].toTensor(), value, given[MASK].toOptional<at::Tensor>(), given[DROPOUT_P].toDouble(),
      given[IS_CAUSAL].toBool(), given[SCALE].toOptional<double>(), given[ENABLE_GQA].toBool()));
  if (backend == at::SDPBackend::math) return "PyTorch would not fuse it";
  // Ours is like the query. PyTorch pads an odd head, and one of its kernels puts a query's heads side by side.
  const int64_t heads = query.size(1), size = query.size(3);
  const bool is_like_query = backend == at::SDPBackend::efficient_attention
                                 ? query.strides().equals({query.size(2) * heads * size, size, heads * size, 1})
                                 : query.is_cpu() || size % 8 == 0;
  return is_like_query && value.size(3) == size ? nullptr : "PyTorch's result would have other strides";
}

// The rules know only the forward pass, so the op must be named. On Gemcut's own device, Python decides.
inline bool serve_with_gradient(Serve serve, const Entry* entry, c10::DeviceType type, torch::jit::Stack& stack) {
  const auto given = torch::jit::last(stack, ARGUMENTS);
  if (entry->mode(type) != Entry::ALWAYS || LeaveToPyTorch::is_alive() || place_of(type) == Place::OWN) return false;
  if (given[MASK].isTensor() && given[MASK].toTensor().requires_grad()) return false;
  Call call(1, type);
  call.goal = Goal::PLAN;
  call.add_all(given, std::vector(ARGUMENTS, Role::PLAIN));
  if (!call.refusal) call.refusal = refusal(given);
  if (serve(entry, &call) != SERVED) return false;

  static const auto own = c10::Dispatcher::singleton().findSchemaOrThrow("gemcut::attention", "");
  torch::jit::Stack inner = {given[QUERY],     given[KEY],   given[VALUE], given[MASK],
                             given[IS_CAUSAL], given[SCALE], 0.0,          c10::IValue()};
  own.callBoxed(inner);
  torch::jit::drop(stack, ARGUMENTS);
  stack.push_back(std::move(inner[0]));
  return true;
}

} // namespace attention
