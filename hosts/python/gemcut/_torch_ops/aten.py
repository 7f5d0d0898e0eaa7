"""What PyTorch's own ops need before Gemcut serves them."""

import warnings

import torch
from torch._decomp import decomposition_table

from gemcut._torch_ops.distance import vmap_aten_backward

_library = torch.library.Library("aten", "FRAGMENT")


def prepare() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # PyTorch's rule is wrong when only the gradient is mapped, and with Gemcut enabled, more calls reach it.
        torch.library.register_vmap("aten::_cdist_backward", vmap_aten_backward, lib=_library)
    # PyTorch has this gradient only on GPUs, so a call that Gemcut declines on the CPU would have nowhere to go.
    backward = torch.ops.aten._fused_rms_norm_backward.default
    if not backward.has_kernel_for_dispatch_key(torch.DispatchKey.CPU):
        _library.impl(backward, decomposition_table[backward], "CPU")
