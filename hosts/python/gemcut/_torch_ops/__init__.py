"""`torch.ops.gemcut`: ops with autograd and fake kernels, which work without `enable`."""

from gemcut import _shim

_shim.require_torch()

from gemcut._torch_ops import attention, distance, fused, knn, loss  # noqa: E402, F401
