"""Losses and distances that PyTorch has no decomposition for."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gemcut._device.compositions.registry import aten, composes, gradients, is_within, positions, upcast

# It stands for the logarithm of zero, whose gradients would be NaN.
_IMPOSSIBLE = -1e30


@composes(aten.multi_margin_loss_backward.default)
def _multi_margin_backward(
    grad: Tensor, self: Tensor, target: Tensor, p: int, margin: float, weight: Tensor | None = None, reduction: int = 1
) -> Tensor:
    rows, target = torch.atleast_2d(upcast(self)), target.view(-1, 1)
    excess = (margin - rows.gather(1, target) + rows).scatter(1, target, 0).clamp_min(0)
    scale = (
        grad.reshape(-1, 1)
        * (1 if weight is None else weight[target])
        / (rows.numel() if reduction == 1 else rows.shape[1])
    )
    slopes: Tensor = (excess > 0) * scale if p == 1 else 2 * excess * scale
    return slopes.scatter(1, target, -slopes.sum(1, keepdim=True)).view(self.shape).to(self.dtype)


@composes(aten.multilabel_margin_loss_forward.default)
def _multilabel_margin(self: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    """PyTorch's decomposition takes the padding for class 0."""
    rows, labels = torch.atleast_2d(upcast(self)), torch.atleast_2d(target)
    if (
        rows.dim() != 2
        or not rows.shape[1]
        or labels.shape != rows.shape
        or not is_within(labels + 1, rows.shape[1] + 1)
    ):
        wanted = f"the shape of a vector or matrix `input`, {list(self.shape)}, and classes of it or -1"
        raise RuntimeError(f"multilabel_margin_loss: `target` must have {wanted}")
    counts = (labels < 0).cumsum(1) == 0
    labels = labels.where(counts, 0)
    is_target = torch.zeros_like(labels).scatter_add_(1, labels, counts.long()) > 0
    excess = (1 - rows.gather(1, labels).unsqueeze(2) + rows.unsqueeze(1)).relu()
    losses = excess.where(counts.unsqueeze(2) & ~is_target.unsqueeze(1), 0).sum((1, 2)) / rows.shape[1]
    loss = losses.view(self.shape[:-1]) if reduction == 0 else losses.mean() if reduction == 1 else losses.sum()
    return loss.to(self.dtype), is_target.view(target.shape).to(self.dtype)


@composes(aten.multilabel_margin_loss_backward.default)
def _multilabel_margin_backward(grad: Tensor, self: Tensor, target: Tensor, reduction: int, _: Tensor) -> Tensor:
    return gradients(lambda x: _multilabel_margin(x, target, reduction)[0], grad, self)[0]


@composes(aten.binary_cross_entropy.default)
def _binary_cross_entropy(self: Tensor, target: Tensor, *_: Any) -> Any:
    """Only the checks that PyTorch's decomposition, which comes next, leaves out."""
    for name, x in (("input", self), ("target", target)):
        if not ((x >= 0) & (x <= 1)).all():
            raise RuntimeError(f"all elements of {name} should be between 0 and 1")
    return NotImplemented


@composes(aten._pdist_forward.default)
def _pdist(self: Tensor, p: float = 2) -> Tensor:
    rows, columns = torch.triu_indices(len(self), len(self), 1, device=self.device)
    distances: Tensor = torch.ops.gemcut.cdist(self, self, p)
    return distances[rows, columns]


@composes(aten._pdist_backward.default)
def _pdist_backward(grad: Tensor, self: Tensor, p: float, _: Tensor) -> Tensor:
    return gradients(partial(_pdist, p=p), grad, self)[0]


def _alignments(log_probs: Tensor, labels: Tensor, frames: Tensor, counts: Tensor, blank: int) -> tuple[Tensor, Tensor]:
    """CTC's loss, and for each frame and each place among the labels and blanks, the log probability of being there."""
    places = torch.stack([torch.full_like(labels, blank), labels], 2).flatten(1)
    places = torch.nn.functional.pad(places, (0, 1), value=blank)
    may_skip = places != torch.nn.functional.pad(places, (2, -2), value=blank) if labels.shape[1] else places != places
    emitted = log_probs.gather(2, places.expand(len(log_probs), -1, -1)).clamp_min(_IMPOSSIBLE)
    history = [log_probs.new_full(places.shape, _IMPOSSIBLE).masked_fill(positions(places, 1) == 0, 0)]
    for frame, own in enumerate(emitted.unbind()):
        padded = torch.nn.functional.pad(history[-1], (2, 0), value=_IMPOSSIBLE)
        ways = torch.stack([history[-1], padded[:, 1:-1], padded[:, :-2].where(may_skip, _IMPOSSIBLE)])
        history.append(torch.where(frames.unsqueeze(1) > frame, ways.logsumexp(0) + own, history[-1]))
    before_end = 2 * counts.unsqueeze(1) - positions(places, 1)
    losses = -history[-1].where((before_end == 0) | (before_end == 1), _IMPOSSIBLE).logsumexp(1)
    return losses, torch.stack(history, 1)[:, 1:]


def _ctc_arguments(log_probs: Tensor, targets: Tensor, frames: list[int], counts: list[int], blank: int) -> Any:
    if log_probs.dim() != 3 or not log_probs.numel() or not len(frames) == len(counts) == log_probs.shape[1]:
        return None
    room = (
        targets.shape == (sum(counts),)
        or targets.dim() == 2
        and len(targets) == len(counts)
        and max(counts) <= targets.shape[1]
    )
    if not room or min(frames + counts) < 0 or max(frames) > len(log_probs) or not 0 <= blank < log_probs.shape[2]:
        return None
    lengths = torch.tensor([frames, counts], device=log_probs.device)
    is_label = torch.arange(max(counts), device=log_probs.device) < lengths[1].unsqueeze(1)
    labels = torch.full_like(is_label, blank, dtype=torch.int64)
    labels = (
        labels.masked_scatter(is_label, targets.long())
        if targets.dim() == 1
        else targets[:, : max(counts)].where(is_label, labels)
    )
    return (labels, *lengths, blank) if is_within(labels, log_probs.shape[2]) else None


@composes(aten._ctc_loss.default)
def _ctc_loss(
    log_probs: Tensor, targets: Tensor, frames: list[int], counts: list[int], blank: int = 0, _: bool = False
) -> Any:
    if (arguments := _ctc_arguments(log_probs, targets, frames, counts, blank)) is None:
        return NotImplemented
    losses, history = _alignments(upcast(log_probs), *arguments)
    return losses.masked_fill(losses > -_IMPOSSIBLE / 2, math.inf).to(log_probs.dtype), history.to(log_probs.dtype)


@composes(aten._ctc_loss_backward.default)
def _ctc_loss_backward(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    frames: list[int],
    counts: list[int],
    losses: Tensor,
    _: Tensor,
    blank: int,
    zero_infinity: bool = False,
) -> Any:
    if (arguments := _ctc_arguments(log_probs, targets, frames, counts, blank)) is None:
        return NotImplemented
    # PyTorch's gradient is for the logits of a log_softmax.
    exact = gradients(lambda x: _alignments(x, *arguments)[0], grad, log_probs)[0] + log_probs.exp() * grad.unsqueeze(1)
    exact = exact.masked_fill(losses.isinf().unsqueeze(1), 0 if zero_infinity else math.nan)
    return exact.where(positions(log_probs, 0) < arguments[1].unsqueeze(1), 0)
