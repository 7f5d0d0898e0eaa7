"""Parts of layers and of training."""

from typing import Any

import torch
from torch import Tensor

from gemcut._device.compositions.registry import aten, composes, upcast


@composes(aten._native_batch_norm_legit.default)
def _batch_norm(*args: Any) -> Any:
    return aten.native_batch_norm(*args)


@composes(aten._native_batch_norm_legit.no_stats)
def _batch_norm_without_statistics(input: Tensor, weight: Tensor | None, bias: Tensor | None, *settings: Any) -> Any:
    return aten.native_batch_norm(input, weight, bias, None, None, *settings)


@composes(aten._native_batch_norm_legit_no_training.default)
def _batch_norm_outside_training(input: Tensor, *args: Any) -> Any:
    return aten.native_batch_norm(input, *args[:4], False, *args[4:])[0], input.new_empty(0), input.new_empty(0)


@composes(aten._batch_norm_with_update.default)
def _batch_norm_with_update(input: Tensor, *args: Any) -> Any:
    return *aten.native_batch_norm(input, *args[:4], True, *args[4:]), input.new_empty(0, dtype=torch.uint8)


@composes(aten.batch_norm_backward.default)
def _batch_norm_backward(*args: Any) -> Any:
    return aten.native_batch_norm_backward(*args[:-1])


def _other_dims(v: Tensor, dim: int) -> list[int]:
    """With a last dimension of one element added, so that the list is never empty."""
    return [other for other in range(v.dim() + 1) if other != dim]


@composes(aten._weight_norm_interface.default)
def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> tuple[Tensor, Tensor]:
    norms = torch.linalg.vector_norm(upcast(v).unsqueeze(-1), dim=_other_dims(v, dim), keepdim=True).squeeze(-1)
    return (v * (g.reshape(norms.shape) / norms)).to(v.dtype), norms.view(g.shape)


@composes(aten._weight_norm_interface_backward.default)
def _weight_norm_backward(grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    dots = (upcast(grad) * v).unsqueeze(-1).sum(_other_dims(v, dim), keepdim=True).squeeze(-1)
    norms = norms.reshape(dots.shape)
    for_v = g.reshape(dots.shape) / norms * (grad - v * (dots / norms / norms))
    return for_v.to(v.dtype), (dots / norms).view(g.shape).to(g.dtype)


@composes(aten._grouped_mm.default)
def _grouped_mm(self: Tensor, mat2: Tensor, offs: Tensor | None = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """A product for each group. Reading where they end takes a wait."""
    ranks = (self.dim(), mat2.dim())
    if (
        bias is not None
        or out_dtype not in (None, self.dtype)
        or not {*ranks} <= {2, 3}
        or (offs is None) != (ranks == (3, 3))
    ):
        return NotImplemented
    if offs is None:
        return torch.bmm(self, mat2)
    if offs.dim() != 1 or offs.dtype != torch.int32 or any(x.dim() == 3 and len(x) != len(offs) for x in (self, mat2)):
        return NotImplemented
    ends, out = offs.tolist(), self.new_zeros(*[len(offs)] * (ranks == (2, 2)), self.shape[-2], mat2.shape[-1])
    for group, part in enumerate(map(slice, [0, *ends], ends)):
        if ranks == (2, 2):
            torch.mm(self[:, part], mat2[part], out=out[group])
        elif ranks == (2, 3):
            torch.mm(self[part], mat2[group], out=out[part])
        else:
            torch.mm(self[group], mat2[:, part], out=out[:, part])
    return out


@composes(aten.addbmm.default)
def _addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    if (batch1.dim(), batch2.dim()) != (3, 3) or len(batch1) != len(batch2) or batch1.shape[2] != batch2.shape[1]:
        return NotImplemented
    return torch.addmm(self, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta=beta, alpha=alpha)


@composes(aten.addbmm_.default)
def _addbmm_in_place(self: Tensor, *args: Any, **scales: Any) -> Any:
    result = _addbmm(self, *args, **scales)
    return NotImplemented if result is NotImplemented or result.shape != self.shape else self.copy_(result)


@composes(aten._amp_foreach_non_finite_check_and_unscale_.default)
def _unscale(gradients: list[Tensor], found_inf: Tensor, inv_scale: Tensor) -> None:
    if gradients := [gradient for gradient in gradients if gradient.numel()]:
        largest = torch.stack([upcast(x) for x in torch._foreach_norm(gradients, torch.inf)]).amax()
        found_inf.masked_fill_(~largest.isfinite(), 1)
        torch._foreach_mul_(gradients, inv_scale.view(()))


@composes(aten._amp_update_scale_.default)
def _update_scale(
    scale: Tensor, streak: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> Any:
    overflowed = found_inf.view(()) != 0
    is_due = streak + 1 == interval
    grown = scale * growth
    scale.copy_(torch.where(overflowed, scale * backoff, torch.where(is_due & grown.isfinite(), grown, scale)))
    streak.add_(1).masked_fill_(overflowed | is_due, 0)
    return scale
