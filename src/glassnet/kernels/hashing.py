"""The integer hash behind all randomness in a training step. NumPy and Numba both run this code."""

from typing import Any

import numpy as np

GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio: its multiples spread evenly


def scramble(x: Any) -> Any:
    """Shuffles the bits of uint32 values. The multipliers are those of MurmurHash3's last stage."""
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))
