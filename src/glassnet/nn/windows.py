"""A window that slides over a picture: the geometry that convolution and pooling share."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

from glassnet.nn.layer import Layer
from glassnet.nn.weights import Shape

type Pair = tuple[int, int]  # down, across


def pair(value: int | Pair) -> Pair:
    return value if isinstance(value, tuple) else (value, value)


@dataclass(frozen=True)
class Window:
    size: Pair
    stride: Pair
    padding: Pair = (0, 0)

    def padded(self, inputs: Shape) -> Pair:
        return inputs[0] + 2 * self.padding[0], inputs[1] + 2 * self.padding[1]

    def positions(self, inputs: Shape) -> Pair:
        """How many times the window fits, down and across one picture."""
        height, width = self.padded(inputs)
        return (height - self.size[0]) // self.stride[0] + 1, (width - self.size[1]) // self.stride[1] + 1

    def taps(self, inputs: Shape) -> Iterator[tuple[Pair, tuple[slice, slice, slice]]]:
        """For each place (i, j) in the window, the index of the pixels that it meets in a padded batch."""
        (rows, columns), (down, across) = self.positions(inputs), self.stride
        for i in range(self.size[0]):
            for j in range(self.size[1]):
                yield (
                    (i, j),
                    (slice(None), slice(i, i + rows * down, down), slice(j, j + columns * across, across)),
                )

    def check(self, layer: Layer, inputs: Shape) -> None:
        are_whole = all(
            isinstance(value, (int, Integral)) for value in (*self.size, *self.stride, *self.padding)
        )
        are_whole &= len(self.size) == len(self.stride) == len(self.padding) == 2
        layer.require(are_whole, "whole numbers, each alone or in a tuple (down, across)")
        layer.require(min(*self.size, *self.stride) > 0, "a size and a stride of at least 1")
        layer.require(min(self.padding) >= 0, "a padding of at least 0")
        layer.require(len(inputs) == 3, f"pictures (height, width, channels), not {inputs}")
        layer.require(min(self.positions(inputs)) > 0, f"a larger input than {inputs[0]} x {inputs[1]}")
