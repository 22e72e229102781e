"""What a layer can ask for: its weights' shapes, how they start and whether they decay."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError

type Array = NDArray[np.floating[Any]]
type Shape = tuple[int, ...]

INITS = ("he", "xavier", "small", "uniform", "zeros")


@dataclass(frozen=True, init=False)
class Spec:
    shape: Shape

    def __init__(self, *shape: int) -> None:
        object.__setattr__(self, "shape", shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def start(self, init: str, rng: np.random.Generator) -> Array | float:
        return 0.0


class Matrix(Spec):
    """Connections, shaped (..., inputs, outputs). They start at random, and they alone decay."""

    def start(self, init: str, rng: np.random.Generator) -> Array | float:
        fan_in = math.prod(self.shape[:-1])
        fan_out = math.prod(self.shape[:-2]) * self.shape[-1]
        if init == "uniform":  # For teaching: every unit's sum is so large that it saturates.
            return rng.random(self.shape, np.float32)
        variances = {"he": 2 / fan_in, "xavier": 2 / (fan_in + fan_out), "small": 1 / (3 * fan_in)}
        if init in variances:
            limit = math.sqrt(3 * variances[init])  # Uniform in -a..a has variance a^2 / 3.
            return (2 * rng.random(self.shape, np.float32) - 1) * limit
        try:  # For teaching: units that start alike get the same gradient, and stay alike.
            return 0.0 if init == "zeros" else float(init)
        except ValueError:
            raise GlassnetError(
                f"There is no initialisation {init!r}. Choose {', '.join(INITS)}, or give a constant."
            ) from None


class Bias(Spec):
    """Offsets. They start at 0."""


class Gain(Spec):
    """Factors. They start at 1."""

    def start(self, init: str, rng: np.random.Generator) -> Array | float:
        return 1.0


class Statistic(Spec):
    """A running average of what the layer observes in training. It is state, and has no gradient."""


class Spread(Statistic, Gain):
    """A statistic that starts at 1, such as a variance."""
