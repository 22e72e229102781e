"""What every layer is: a frozen description with a forward pass that returns its own backward pass."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from glassnet.errors import GlassnetError
from glassnet.nn import randomness
from glassnet.nn.weights import Array, Shape, Spec

type Specs = Mapping[str, Spec]
type Weights = Mapping[str, Array]
type Backward = Callable[[Array, Weights], Array]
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
    """Subclass this as a frozen dataclass whose fields are plain numbers, text, layers or tuples of these."""

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        """The shape of one picture's output, and the weights needed, for one picture's input shape."""
        return inputs, {}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        """The output for a batch `x`, shaped (batch, *inputs), and the function for the backward pass."""
        raise NotImplementedError

    def output_shape(self, inputs: Shape) -> Shape:
        return tuple(self.declare(inputs)[0])

    def leaves(self, inputs: Shape, name: str) -> Iterator[tuple[str, Layer, Shape]]:
        """The name, such as "3.0", and the input's shape of each layer here that is not a `Container`."""
        yield name, self, inputs

    def walk(self) -> Iterator[Layer]:
        """This layer, then every layer that its fields hold, at any depth."""
        yield self
        for value in vars(self).values():
            for held in value if isinstance(value, tuple | list) else [value]:
                if isinstance(held, Layer):
                    yield from held.walk()

    def require(self, condition: bool, need: str) -> None:
        if not condition:
            raise GlassnetError(f"{self} needs {need}.")
