"""The fast path: a network's layers as calls to float32 kernels.

The NumPy code of each layer is its definition, and everything here is tested against it.
"""

from glassnet.nn.fused.runner import Runner

__all__ = ["Runner"]
