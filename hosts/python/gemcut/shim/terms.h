// For an op that sums, the magnitudes of each result's terms added up. Rounding errors scale with that, and not with a
// result that has cancelled.
#pragma once

#include <c10/util/FunctionRef.h>

#include <algorithm>

#include "compare.h"

inline bool is_one_of(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, op) != names.end();
}

inline bool is_matmul(std::string_view op) {
  return is_one_of(op, {"mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_"});
}

// These give the sum of magnitudes themselves, when they are given magnitudes. So do those that return a mean.
inline bool is_linear(std::string_view op) {
  return is_matmul(op) || is_one_of(op, {"mv",
                                         "addmv",
                                         "addmv_",
                                         "dot",
                                         "convolution",
                                         "convolution_backward",
                                         "sum",
                                         "nansum",
                                         "mean",
                                         "cumsum",
                                         "cumsum_",
                                         "var_mean",
                                         "std_mean",
                                         "native_layer_norm",
                                         "index_add",
                                         "index_add_",
                                         "scatter_add",
                                         "scatter_add_",
                                         "index_put",
                                         "index_put_",
                                         "_index_put_impl_",
                                         "embedding_dense_backward",
                                         "nll_loss_forward",
                                         "add",
                                         "add_",
                                         "addcmul",
                                         "addcmul_",
                                         "addcdiv",
                                         "addcdiv_",
                                         "lerp",
                                         "lerp_"});
}

// For the gradients of a norm's input, weight and bias.
inline Tensors norm_backward_terms(const at::Tensor& grad, const at::Tensor& centred, const at::Tensor& rstd,
                                   const at::Tensor& weight, const std::vector<int64_t>& row_shape) {
  const int64_t width = c10::multiply_integers(row_shape);
  const at::Tensor scale = rstd.reshape({-1, 1}), plain = grad.reshape({-1, width}).abs();
  const at::Tensor normal = centred.reshape({-1, width}).mul(scale).abs();
  const at::Tensor weighted = weight.defined() ? plain.mul(weight.flatten().abs()) : plain;
  const at::Tensor for_input =
      weighted.add(weighted.mean(1, true)).add(normal.mul(weighted.mul(normal).mean(1, true))).mul(scale);
  return {for_input.reshape(grad.sizes()), plain.mul(normal).sum(0).reshape(row_shape),
          plain.sum(0).reshape(row_shape)};
}

// `arguments` are in f64, and `run` is PyTorch's kernel. Gives nothing for any other op.
inline Tensors term_magnitudes(std::string_view op, torch::jit::Stack arguments,
                               c10::function_ref<Tensors(torch::jit::Stack)> run) {
  const Tensors given = tensors_of(arguments);
  if (op == "_softmax_backward_data") {
    const at::Tensor weighted = given[0].mul(given[1]).abs();
    return {weighted.add(given[1].mul(weighted.sum(arguments[2].toInt(), true)))};
  }
  if (op == "_log_softmax_backward_data") {
    const at::Tensor grad = given[0].abs();
    return {grad.add(given[1].exp().mul(grad.sum(arguments[2].toInt(), true)))};
  }
  if (op == "native_layer_norm_backward")
    return norm_backward_terms(given[0], given[1].sub(given[3]), given[4], given[5], arguments[2].toIntVector());
  if (op == "_fused_rms_norm_backward")
    return norm_backward_terms(given[0], given[1], given[3], given[4], arguments[2].toIntVector());
  if (op == "native_batch_norm_backward" || op == "native_group_norm_backward") {
    const auto by_channel = [](const at::Tensor& x) { return x.transpose(0, 1).flatten(1); };
    const at::Tensor grad = by_channel(given[0]).abs(), input = by_channel(given[1]);
    const at::Tensor normal = input.sub(input.mean(1, true)).div(input.std(1, false, true));
    return {{}, grad.mul(normal.abs()).sum(1), grad.sum(1)};
  }
  if (op == "_cdist_backward") return {given[0].abs().sum(-1, true)};
  if (!is_linear(op)) return {};
  for (c10::IValue& argument : arguments) {
    if (is_defined(argument) && argument.toTensor().is_floating_point()) argument = argument.toTensor().abs();
    if (argument.isDouble()) argument = std::abs(argument.toDouble());
  }
  return run(std::move(arguments));
}
