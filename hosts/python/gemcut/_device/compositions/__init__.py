"""ATen ops made of Gemcut's, where PyTorch has no decomposition or a result's size depends on the data.

Each returns NotImplemented for a call that it leaves to the CPU, which has PyTorch's errors.
"""

from gemcut._device.compositions import indexing, layers, losses, ordering, random, sampling, special, tensors
from gemcut._device.compositions.registry import COMPOSITIONS

__all__ = ["COMPOSITIONS", "indexing", "layers", "losses", "random", "sampling", "ordering", "special", "tensors"]
