"""Layers in a row. Backpropagation is their backward passes, called in reverse."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glassnet.errors import GlassnetError
from glassnet.nn.activations import GELU, ReLU, Sigmoid, Tanh
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.containers import Concat, Residual, Sequential
from glassnet.nn.conv import Conv
from glassnet.nn.dense import Dense
from glassnet.nn.description import Description, describe, rebuild
from glassnet.nn.dropout import Dropout
from glassnet.nn.flatten import Flatten
from glassnet.nn.layer import Backward, Layer, Run
from glassnet.nn.layout import Layout, Packing
from glassnet.nn.pooling import AveragePool, GlobalAveragePool, MaxPool
from glassnet.nn.randomness import Keys, fold
from glassnet.nn.upsample import Upsample
from glassnet.nn.weights import Array, Shape, Statistic

LAYERS: tuple[type[Layer], ...] = (
    *(Dense, Conv, BatchNorm, Dropout, Flatten),
    *(MaxPool, AveragePool, GlobalAveragePool, Upsample),
    *(ReLU, GELU, Sigmoid, Tanh),
    *(Sequential, Residual, Concat),
)


class Counts(NamedTuple):
    """The size of one picture's forward pass."""

    values: int  # that the layers are given
    parameters: int
    multiplications: int  # roughly: each parameter is used once at each position


@dataclass(frozen=True, init=False)
class Network:
    """A description only: the numbers live in two flat vectors, `parameters` and `state`."""

    layers: tuple[Layer, ...]

    def __init__(self, *layers: Layer) -> None:
        for layer in layers:
            if not isinstance(layer, Layer):
                raise GlassnetError(f"{layer!r} is not a layer. Write, say, Network(Flatten(), Dense(10)).")
        object.__setattr__(self, "layers", layers)

    def layout(self, inputs: Shape) -> Layout:
        """Each layer's shapes and weights, for pictures shaped `inputs`."""
        shapes, parameters, state = [tuple(inputs)], [], []
        for layer in self.layers:
            shape, specs = layer.declare(shapes[-1])
            shapes.append(tuple(shape))
            parameters.append({name: spec for name, spec in specs.items() if not isinstance(spec, Statistic)})
            state.append({name: spec for name, spec in specs.items() if isinstance(spec, Statistic)})
        return Layout(tuple(shapes), Packing(parameters), Packing(state))

    def walk(self) -> Iterator[Layer]:
        """Every layer, at any depth."""
        for layer in self.layers:
            yield from layer.walk()

    def leaves(self, inputs: Shape) -> Iterator[tuple[str, Layer, Shape]]:
        """The name, such as "3.0", and the input's shape of each layer that is not a `Container`."""
        for index, layer in enumerate(self.layers):
            yield from layer.leaves(inputs, str(index))
            inputs = layer.output_shape(inputs)

    def counts(self, inputs: Shape) -> Counts:
        values = parameters = multiplications = 0
        for _, layer, given in self.leaves(inputs):
            shape, specs = layer.declare(given)
            own = sum(spec.size for spec in specs.values() if not isinstance(spec, Statistic))
            values += math.prod(given)
            parameters += own
            multiplications += own * math.prod(shape[:-1])
        return Counts(values, parameters, multiplications)

    def multiplications(self, inputs: Shape) -> int:
        return self.counts(inputs).multiplications

    def passes(
        self,
        x: Array,
        parameters: Array,
        state: Array,
        keys: Keys | None = None,
        observed: Array | None = None,
    ) -> Iterator[tuple[Array, Backward]]:
        """Each layer's output and backward pass, in turn, for a batch `x` shaped (batch, *inputs).

        Giving `keys`, (batch,), makes it a training pass, whose statistics go into `observed`.
        """
        layout = self.layout(x.shape[1:])
        observed = np.empty_like(state) if observed is None else observed
        for index, layer in enumerate(self.layers):
            run = Run(
                training=keys is not None,
                keys=None if keys is None else fold(keys, index),
                state=layout.state.of_layer(state, index),
                observed=layout.state.of_layer(observed, index),
            )
            x, backward = layer.forward(x, layout.parameters.of_layer(parameters, index), run)
            yield x, backward

    def forward(
        self,
        x: Array,
        parameters: Array,
        state: Array,
        keys: Keys | None = None,
        observed: Array | None = None,
    ) -> tuple[Array, Callable[[Array], tuple[Array, Array]]]:
        """The logits, and a function from dC/dlogits to the flat dC/dparameters and dC/dx."""
        packing = self.layout(x.shape[1:]).parameters
        passes = list(self.passes(x, parameters, state, keys, observed))

        def backpropagate(dy: Array) -> tuple[Array, Array]:
            gradient = np.zeros_like(parameters)
            for index, (_, backward) in reversed(list(enumerate(passes))):
                dy = backward(dy, packing.of_layer(gradient, index))
            return gradient, dy

        return passes[-1][0] if passes else x, backpropagate

    def describe(self) -> list[Description]:
        return [describe(layer) for layer in self.layers]

    @classmethod
    def from_description(
        cls, description: Sequence[Description], layers: Iterable[type[Layer]] = ()
    ) -> Network:
        """`layers` lists the classes of any layers that are the user's own."""
        kinds = [*LAYERS, *layers]
        return cls(*(rebuild(entry, kinds) for entry in description))
