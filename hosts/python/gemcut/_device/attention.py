"""`scaled_dot_product_attention` when a derivative is wanted. Without one, the shim takes it to Gemcut's op."""

from typing import cast

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gemcut._device import KEY
from gemcut._device.call import dtypes_of

_library = torch.library.Library("aten", "IMPL")
_OP = torch.ops.aten.scaled_dot_product_attention.default


def _is_plain(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, groups: bool) -> bool:
    """Whether Gemcut's op takes these tensors. Any others may broadcast, or get PyTorch's errors."""
    if not all(x.dim() == 4 and x.dtype == query.dtype and x.device == query.device for x in (query, key, value)):
        return False
    (batch, heads, queries, size), (_, key_heads, keys, _) = query.shape, key.shape
    if mask is not None:
        fits = all(own in (1, full) for own, full in zip(mask.shape[::-1], (keys, queries, heads, batch), strict=False))
        is_usable = mask.dtype in (torch.bool, query.dtype) and mask.device == query.device and not mask.requires_grad
        if not (fits and is_usable and 2 <= mask.dim() <= 4):
            return False
    has_heads = heads == key_heads or (groups and key_heads > 0 and heads % key_heads == 0)
    is_float = query.is_floating_point() and query.dtype in dtypes_of(query.device)
    return has_heads and is_float and key.shape == (batch, key_heads, keys, size) and value.shape[:3] == key.shape[:3]


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    # The op has one derivative, in reverse mode. `sdpa_kernel(SDPBackend.MATH)` is how a program asks for more.
    wants_parts = forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()
    may_fuse = torch.backends.cuda.flash_sdp_enabled() or torch.backends.cuda.mem_efficient_sdp_enabled()
    is_valid = 0 <= dropout_p <= 1 and not (is_causal and mask is not None)
    if may_fuse and is_valid and not wants_parts and _is_plain(query, key, value, mask, enable_gqa):
        seed = torch.randint(-(2**31), 2**31, (2,), dtype=torch.int32, device=query.device) if dropout_p else None
        result = torch.ops.gemcut.attention(query, key, value, mask, is_causal, scale, dropout_p, seed)[0]
    else:
        result = _OP.decompose(query, key, value, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa)
    return cast(Tensor, result)


def register() -> None:
    _library.impl(_OP, _attention, f"Autograd{KEY}")
