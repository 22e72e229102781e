"""Randomness that is a pure function of the seed, the step and a picture's place in its batch.

Nothing is drawn from a stream, so it does not matter which thread handles a picture, nor whether the
run was stopped and resumed.
"""

import numpy as np
from numpy.typing import NDArray

from glassnet.kernels.hashing import GOLDEN, scramble

type Keys = NDArray[np.uint32]


def fold(keys: Keys, number: int | NDArray[np.integer]) -> Keys:
    """New keys that are unrelated to `keys`, and to those folded with any other number."""
    folded: Keys = scramble(keys + np.atleast_1d(number).astype(np.uint32) * np.uint32(GOLDEN))
    return folded


def batch_keys(seed: int, first_step: int, steps: int, batch_size: int) -> Keys:
    """A key for each picture of each step: (steps, batch_size)."""
    root = np.random.SeedSequence(seed).generate_state(1).astype(np.uint32)
    return fold(fold(root, np.arange(first_step, first_step + steps))[:, None], np.arange(batch_size))


def uniform(keys: Keys, count: int) -> NDArray[np.float32]:
    """`count` numbers in [0, 1) for each key: (*keys.shape, count)."""
    return (fold(keys[..., None], np.arange(count)) >> 8).astype(np.float32) / np.float32(2**24)
