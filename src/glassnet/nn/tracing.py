"""Looking at every layer's input and output, however deep it lies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from glassnet.nn.containers import Container
from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.network import Network
from glassnet.nn.weights import Array, Shape


class Visit(NamedTuple):
    """One layer's forward pass."""

    name: str  # such as "3.0", for the first part of layer 3
    layer: Layer
    x: Array
    y: Array
    weights: Weights
    run: Run


def traced(network: Network, hear: Callable[[Visit], None]) -> Network:
    """The same network, but it tells `hear` of each layer that has run: of a container, after its parts."""

    def wrapped(layer: Layer, name: str) -> Layer:
        inner = layer
        if isinstance(layer, Container):
            inner = layer.with_parts([wrapped(part, f"{name}.{i}") for i, part in enumerate(layer.parts)])
        return _Traced(inner, lambda *arrays: hear(Visit(name, layer, *arrays)))

    return Network(*(wrapped(layer, str(index)) for index, layer in enumerate(network.layers)))


@dataclass(frozen=True)
class _Traced(Layer):
    layer: Layer
    hear: Callable[[Array, Array, Weights, Run], None]

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        return self.layer.declare(inputs)

    def output_shape(self, inputs: Shape) -> Shape:
        return self.layer.output_shape(inputs)

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        y, backward = self.layer.forward(x, weights, run)
        self.hear(x, y, weights, run)
        return y, backward
