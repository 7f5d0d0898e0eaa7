"""Special functions that follow from Gemcut's, and the orthogonal polynomials."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gemcut._device.compositions.registry import aten, composes, upcast

# Past this degree, the CPU's closed forms are quicker than a recurrence.
_MAX_DEGREE = 1024
_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def _float_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


@composes(aten.polygamma.default)
def _polygamma(n: int, self: Tensor) -> Any:
    dtype = _float_dtype(self.dtype)
    x = upcast(self.to(dtype))
    if not 0 <= n <= 170 or math.factorial(n) > torch.finfo(x.dtype).max:
        return NotImplemented
    return (torch.special.zeta(n + 1, x) * ((-1.0) ** (n + 1) * math.factorial(n)) if n else x.digamma()).to(dtype)


# The term of degree 1, and then the next from the degree k, the term of that degree and the one before it.
_Recurrence = tuple[Callable[[Tensor], Tensor], Callable[[Tensor, int, Tensor, Tensor], Tensor]]


def _chebyshev(x: Tensor, _: int, last: Tensor, earlier: Tensor) -> Tensor:
    return 2 * x * last - earlier


_POLYNOMIALS: dict[str, _Recurrence] = {
    "chebyshev_polynomial_t": (lambda x: x, _chebyshev),
    "chebyshev_polynomial_u": (lambda x: 2 * x, _chebyshev),
    "chebyshev_polynomial_v": (lambda x: 2 * x - 1, _chebyshev),
    "chebyshev_polynomial_w": (lambda x: 2 * x + 1, _chebyshev),
    "hermite_polynomial_h": (lambda x: 2 * x, lambda x, k, last, earlier: 2 * x * last - 2 * k * earlier),
    "hermite_polynomial_he": (lambda x: x, lambda x, k, last, earlier: x * last - k * earlier),
    "laguerre_polynomial_l": (
        lambda x: 1 - x,
        lambda x, k, last, earlier: ((2 * k + 1 - x) * last - k * earlier) / (k + 1),
    ),
    "legendre_polynomial_p": (
        lambda x: x,
        lambda x, k, last, earlier: ((2 * k + 1) * x * last - k * earlier) / (k + 1),
    ),
}


def _polynomial(recurrence: _Recurrence, is_shifted: bool, x: Any, n: Any) -> Any:
    dtype, device = _float_dtype(torch.result_type(x, n)), (x if isinstance(x, Tensor) else n).device
    x, n = torch.broadcast_tensors(*(upcast(torch.as_tensor(own, dtype=dtype, device=device)) for own in (x, n)))
    x, n = 2 * x - 1 if is_shifted else x, n.long()
    highest = int(n.max()) if n.numel() else 0
    if highest > _MAX_DEGREE:
        return NotImplemented
    earlier, last, result = torch.ones_like(x), recurrence[0](x), (n == 0).to(x.dtype)
    for degree in range(1, highest + 1):
        result = torch.where(n == degree, last, result)
        earlier, last = last, recurrence[1](x, degree, last, earlier)
    return result.to(dtype)


for _name, _recurrence in _POLYNOMIALS.items():
    composes(getattr(aten, f"special_{_name}").default)(partial(_polynomial, _recurrence, False))
    if _name.startswith("chebyshev"):
        composes(getattr(aten, f"special_shifted_{_name}").default)(partial(_polynomial, _recurrence, True))


@composes(aten.special_spherical_bessel_j0.default)
def _spherical_bessel(x: Tensor) -> Tensor:
    x = x.to(_float_dtype(x.dtype))
    return (upcast(x).sin() / x).masked_fill(x == 0, 1).masked_fill(x.isinf(), 0).to(x.dtype)


@composes(aten.nextafter.default)
def _nextafter(self: Tensor, other: Tensor) -> Any:
    if not self.is_floating_point() or other.dtype != self.dtype:
        return NotImplemented
    # A float's bits count its magnitude.
    start = torch.where(self == 0, self.copysign(other), self)
    grows = (self == 0) | ((other > self) == (self > 0))
    bits = start.view(_BITS[self.element_size()])
    moved = torch.where(grows, bits + 1, bits - 1).view(self.dtype)
    return torch.where(self == other, other, moved).masked_fill(self.isnan() | other.isnan(), math.nan)


@composes(aten.frexp.Tensor)
def _frexp(self: Tensor) -> Any:
    if not self.is_floating_point():
        return NotImplemented
    x, limits = upcast(self), torch.finfo(upcast(self).dtype)
    digits, bias = round(-math.log2(limits.eps)), round(-math.log2(limits.tiny))
    is_subnormal, is_plain = x.abs() < limits.tiny, x.isfinite() & (x != 0)
    bits = torch.where(is_subnormal, x / limits.eps, x).view(_BITS[x.element_size()])
    exponent = (bits >> digits & 2 * bias + 3) - bias
    fraction = (bits - (exponent << digits)).view(x.dtype)
    return fraction.where(is_plain, x).to(self.dtype), (exponent - digits * is_subnormal).where(is_plain, 0).int()
