"""What every layer is: a frozen description with a forward pass that returns its own way back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from glassnet.errors import GlassnetError
from glassnet.nn import randomness
from glassnet.nn.weights import Array, Shape, Spec

Specs = Mapping[str, Spec]
Weights = Mapping[str, Array]
Backward = Callable[[Array, Weights], Array]
"""Takes dC/dy, writes dC/dweight into each array of its second argument, and returns dC/dx."""


@dataclass(frozen=True)
class Run:
    """What one layer needs for one pass, beside its input and weights."""

    training: bool = False
    keys: randomness.Keys | None = None  # (batch,), when training
    state: Weights = field(default_factory=dict)  # the running statistics, to read
    observed: Weights = field(default_factory=dict)  # this batch's statistics, to write when training

    def uniform(self, shape: Shape) -> Array:
        """Random numbers in [0, 1), shaped (batch, ...). The same pass always gets the same ones."""
        assert self.keys is not None, "only a training pass is random"
        return randomness.uniform(self.keys, math.prod(shape[1:])).reshape(shape)


@dataclass(frozen=True)
class Layer:
    """Subclass this as a frozen dataclass whose fields are plain numbers or text."""

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        """The shape of one picture's output, and the weights needed, for one picture's input shape."""
        return inputs, {}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        """The output for a batch `x`, shaped (batch, *inputs), and the function for the way back."""
        raise NotImplementedError

    def require(self, condition: bool, need: str) -> None:
        if not condition:
            raise GlassnetError(f"{self} needs {need}.")
