"""Distributions that are made of uniform, normal and exponential draws."""

import math
from typing import Any

import torch
from torch import Generator, Tensor

from gemcut._device.compositions.registry import aten, composes, upcast


@composes(aten.normal.Tensor_float, aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
def _normal(mean: Any, std: Any = 1.0, *, generator: torch.Generator | None = None) -> Any:
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if not all(x.is_floating_point() for x in tensors) or not torch.as_tensor(std >= 0).all():
        return NotImplemented
    result = tensors[0].new_empty(torch.broadcast_shapes(*(x.shape for x in tensors)))
    return result.normal_(generator=generator).mul_(std).add_(mean)


def _blank(like: Tensor) -> Tensor:
    return torch.empty_like(like, dtype=torch.float64 if like.dtype == torch.float64 else torch.float32)


@composes(aten.log_normal_.default)
def _log_normal(self: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None) -> Any:
    if not std > 0 or not self.is_floating_point():
        return NotImplemented
    return self.copy_(_blank(self).normal_(mean, std, generator=generator).exp_())


@composes(aten.cauchy_.default)
def _cauchy(self: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None) -> Any:
    if not sigma > 0 or not self.is_floating_point():
        return NotImplemented
    return self.copy_(
        _blank(self).uniform_(-0.5, 0.5, generator=generator).mul_(math.pi).tan_().mul_(sigma).add_(median)
    )


@composes(aten.geometric_.default)
def _geometric(self: Tensor, p: float, *, generator: Generator | None = None) -> Any:
    if not 0 < p < 1:
        return NotImplemented
    return self.copy_(_blank(self).exponential_(-math.log1p(-p), generator=generator).ceil_())


@composes(aten.randperm.generator_out)
def _randperm(n: int, *, generator: Generator | None = None, out: Tensor) -> Any:
    if out.dtype == torch.bool:
        return NotImplemented
    exact = 2 / torch.finfo(out.dtype).eps if out.is_floating_point() else torch.iinfo(out.dtype).max
    if not 0 <= n <= exact + 1:
        return NotImplemented
    # With 63 bits, ties are too rare to favour any order.
    keys = out.new_empty(n, dtype=torch.int64).random_(generator=generator)
    return out.resize_(n).copy_(keys.argsort())


def _gamma(shape: Tensor, generator: Generator | None) -> Tensor:
    """Marsaglia and Tsang's rejection, for shapes of at least 1. It takes nineteen draws in twenty."""
    scale = shape - 1 / 3
    result, is_open = torch.full_like(shape, math.nan), shape.isfinite()
    while is_open.any():
        normal = torch.empty_like(shape).normal_(generator=generator)
        step = normal * scale.rsqrt() / 3
        # The terms of low order cancel, so for a small step they are left out of the logarithm's series.
        series = step**4 * (-1 / 4 + step * (1 / 5 - step * (1 / 6 - step / 7)))
        excess = torch.where(step.abs() < 0.1, series, step.log1p() - step * (1 - step * (1 / 2 - step / 3)))
        takes = is_open & (-torch.empty_like(shape).exponential_(generator=generator) < 3 * excess * scale)
        result, is_open = torch.where(takes, scale + scale * step * (3 + step * (3 + step)), result), is_open & ~takes
    return result


@composes(aten._standard_gamma.default)
def _standard_gamma(self: Tensor, generator: Generator | None = None) -> Any:
    if not self.is_floating_point():
        return NotImplemented
    shape = upcast(self).clamp_min(0)
    shrink = (torch.empty_like(shape).exponential_(generator=generator) / -shape).exp()
    drawn = _gamma(shape + (shape < 1), generator) * shrink.where(shape < 1, 1)
    return drawn.to(self.dtype).clamp_min(torch.finfo(self.dtype).tiny)


@composes(aten._sample_dirichlet.default)
def _dirichlet(self: Tensor, generator: Generator | None = None) -> Any:
    if not self.is_floating_point():
        return NotImplemented
    # As logarithms, since a small shape's draws underflow.
    shape, limits = upcast(self), torch.finfo(self.dtype)
    logs = _gamma(shape + 1, generator).log() - torch.empty_like(shape).exponential_(generator=generator) / shape
    return logs.softmax(-1).to(self.dtype).clamp(limits.tiny, 1 - limits.eps / 2)


def _successes(trials: Tensor, p: Tensor, generator: Generator | None) -> Tensor:
    """The median of the trials' uniform values settles half of them in each turn."""
    count = torch.zeros_like(trials)
    while (is_open := trials >= 1).any():
        rank = (trials / 2).floor() + 1
        lower, upper = (_gamma(shape.clamp_min(1), generator) for shape in (rank, trials + 1 - rank))
        median = 1 / (1 + upper / lower)
        succeeds = is_open & (median < p) | is_open & (p >= 1)
        count, trials = count + rank * succeeds, torch.where(succeeds, trials - rank, rank - 1) * is_open
        p = torch.where(succeeds, (p - median) / (1 - median), p / median).where(p < 1, 1)
    return count


@composes(aten.binomial.default)
def _binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Any:
    if not count.is_floating_point() or prob.dtype != count.dtype or not count.isfinite().all():
        return NotImplemented
    trials, p = torch.broadcast_tensors(upcast(count).floor(), upcast(prob))
    return _successes(trials, p, generator).to(count.dtype)


@composes(aten.poisson.default)
def _poisson(self: Tensor, generator: Generator | None = None) -> Any:
    """Leaps by about the expected arrivals. A leap that passes the end leaves a binomial count of those before it."""
    if not self.is_floating_point() or not ((self >= 0) & self.isfinite()).all():
        return NotImplemented
    time = upcast(self)
    count, trials, p = (torch.zeros_like(time) for _ in range(3))
    while (is_open := time > 0).any():
        arrivals = time.floor().clamp_min(1)
        taken = _gamma(arrivals, generator)
        passes = is_open & (taken >= time)
        trials, p = torch.where(passes, arrivals - 1, trials), torch.where(passes, time / taken, p)
        count, time = count + arrivals * (is_open & ~passes), (time - taken).clamp_min(0)
    return (count + _successes(trials, p, generator)).to(self.dtype)


@composes(aten.rrelu_with_noise.default)
def _rrelu(
    self: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Any = None,
) -> Any:
    if lower > upper or noise.shape != self.shape or not self.is_floating_point():
        return NotImplemented
    if not training:
        return torch.nn.functional.leaky_relu(self, (lower + upper) / 2)
    return self * noise.uniform_(lower, upper, generator=generator).masked_fill_(~(self <= 0), 1)


@composes(aten.rrelu_with_noise_.default)
def _rrelu_in_place(self: Tensor, *args: Any) -> Any:
    result = _rrelu(self, *args)
    return result if result is NotImplemented else self.copy_(result)
