"""Layers made of layers. They are layers like any other, so they nest to any depth.

A container's weights are those of its parts, each under its part's number: "0.W", or deeper "2.0.W".
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from glassnet.errors import GlassnetError
from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.randomness import fold
from glassnet.nn.weights import Array, Shape


def of_part[Value](named: Mapping[str, Value], index: int) -> dict[str, Value]:
    """One part's share of a container's weights, under the part's own names."""
    prefix = f"{index}."
    return {name.removeprefix(prefix): value for name, value in named.items() if name.startswith(prefix)}


@dataclass(frozen=True, init=False)
class Container(Layer):
    """A subclass says how shapes pass through its parts (`connect`) and how values do (`forward`)."""

    layers: tuple[Layer, ...]

    def __init__(self, *given: Layer, layers: Iterable[Layer] = ()) -> None:
        object.__setattr__(self, "layers", (*given, *layers))
        for part in self.parts:
            if not isinstance(part, Layer):
                raise GlassnetError(
                    f"{part!r} is not a layer. Write, say, {type(self).__name__}(Dense(10), ReLU()), "
                    "and use Sequential to make one layer of several."
                )

    @property
    def parts(self) -> tuple[Layer, ...]:
        return self.layers

    def with_parts(self, parts: Sequence[Layer]) -> Self:
        return cast(Self, copy.replace(self, layers=tuple(parts)))

    def connect(self, inputs: Shape) -> tuple[list[Shape], Shape]:
        """The shape that each part is given, and the shape of the container's output."""
        raise NotImplementedError

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        given, output = self.connect(inputs)
        return output, {
            f"{index}.{name}": spec
            for index, part in enumerate(self.parts)
            for name, spec in part.declare(given[index])[1].items()
        }

    def output_shape(self, inputs: Shape) -> Shape:
        return self.connect(inputs)[1]

    def leaves(self, inputs: Shape, name: str) -> Iterator[tuple[str, Layer, Shape]]:
        for index, (part, given) in enumerate(zip(self.parts, self.connect(inputs)[0], strict=True)):
            yield from part.leaves(given, f"{name}.{index}")

    def through(self, indices: Iterable[int], x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        """The forward pass through these parts, one after another."""
        backwards = []
        for index in indices:
            keys = None if run.keys is None else fold(run.keys, index)
            own = Run(run.training, keys, of_part(run.state, index), of_part(run.observed, index))
            x, backward = self.parts[index].forward(x, of_part(weights, index), own)
            backwards.append((index, backward))

        def chain_rule(dy: Array, gradients: Weights) -> Array:
            for index, backward in reversed(backwards):
                dy = backward(dy, of_part(gradients, index))
            return dy

        return x, chain_rule


@dataclass(frozen=True, init=False)
class Sequential(Container):
    """Layers in a row, as one layer. With none, y = x."""

    def connect(self, inputs: Shape) -> tuple[list[Shape], Shape]:
        return _in_a_row(self.layers, inputs)

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        return self.through(range(len(self.layers)), x, weights, run)


@dataclass(frozen=True, init=False)
class Residual(Container):
    """y = x + layers(x). Where the layers change the shape, y = shortcut(x) + layers(x)."""

    shortcut: Layer

    def __init__(self, *given: Layer, layers: Iterable[Layer] = (), shortcut: Layer | None = None) -> None:
        object.__setattr__(self, "shortcut", Sequential() if shortcut is None else shortcut)
        super().__init__(*given, layers=layers)

    @property
    def parts(self) -> tuple[Layer, ...]:
        return *self.layers, self.shortcut

    def with_parts(self, parts: Sequence[Layer]) -> Self:
        return cast(Self, copy.replace(self, layers=tuple(parts[:-1]), shortcut=parts[-1]))

    def connect(self, inputs: Shape) -> tuple[list[Shape], Shape]:
        (given, output), skipped = _in_a_row(self.layers, inputs), self.shortcut.output_shape(inputs)
        if output != skipped:
            raise GlassnetError(
                f"A Residual cannot add its layers' output, {output}, to its shortcut's, {skipped}. Pad its "
                "convolutions, or give it a shortcut that makes that shape, such as shortcut=Conv(64, 1, 2)."
            )
        return [*given, inputs], output

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        change, layers_backward = self.through(range(len(self.layers)), x, weights, run)
        skipped, shortcut_backward = self.through([len(self.layers)], x, weights, run)

        def backward(dy: Array, gradients: Weights) -> Array:
            # x reaches the cost along two paths, so their gradients add.
            return shortcut_backward(dy, gradients) + layers_backward(dy, gradients)

        return skipped + change, backward


@dataclass(frozen=True, init=False)
class Concat(Container):
    """Each layer is a branch that sees the input. Their outputs are joined along the channels."""

    def connect(self, inputs: Shape) -> tuple[list[Shape], Shape]:
        self.require(bool(self.layers), "at least one branch")
        shapes = [branch.output_shape(inputs) for branch in self.layers]
        if len({shape[:-1] for shape in shapes}) > 1:
            raise GlassnetError(
                f"A Concat cannot join outputs shaped {' and '.join(map(str, shapes))}: only channels may "
                "differ. If a branch shrinks and grows, use a picture whose sides it divides evenly."
            )
        return [inputs] * len(shapes), (*shapes[0][:-1], sum(shape[-1] for shape in shapes))

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        ys, backwards = zip(
            *(self.through([i], x, weights, run) for i in range(len(self.layers))), strict=True
        )

        def backward(dy: Array, gradients: Weights) -> Array:
            shares = np.split(dy, np.cumsum([y.shape[-1] for y in ys[:-1]], dtype=int), axis=-1)
            dxs = [back(share, gradients) for back, share in zip(backwards, shares, strict=True)]
            dx: Array = sum(dxs[1:], dxs[0])
            return dx

        return np.concatenate(ys, axis=-1), backward


def _in_a_row(layers: Iterable[Layer], shape: Shape) -> tuple[list[Shape], Shape]:
    given = []
    for layer in layers:
        given.append(shape)
        shape = layer.output_shape(shape)
    return given, shape
