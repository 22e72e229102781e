"""Tables of offsets, which let one kernel serve every shape, and the copies that pad or enlarge."""

import numpy as np
from numpy.typing import NDArray

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import Argument, Tape
from glassnet.nn.weights import Array, Shape
from glassnet.nn.windows import Pair, Window

Table = NDArray[np.int32]


def offsets(*axes: tuple[int, int], start: int = 0) -> Table:
    """The offset of each element of an array whose axes have these (length, stride), in order."""
    table = np.array([start], np.int32)
    for length, stride in reversed(axes):  # From the inside out, so that NumPy's inner loops are long.
        table = (stride * np.arange(length, dtype=np.int32)[:, None] + table).ravel()
    return table


def grid(shape: Shape, count: Pair, step: Pair = (1, 1), first: Pair = (0, 0)) -> Table:
    """The offsets of a lattice of pixels, in each picture of a batch that has this shape."""
    batch, height, width, channels = shape
    row = width * channels
    axes = (batch, height * row), (count[0], step[0] * row), (count[1], step[1] * channels)
    return offsets(*axes, start=first[0] * row + first[1] * channels)


def corners(shape: Shape, window: Window) -> Table:
    """Where each window starts, in a batch that needs no further padding."""
    return grid(shape, Window(window.size, window.stride).positions(shape[1:]), window.stride)


def taps(shape: Shape, size: Pair) -> Table:
    """From a window's corner to each of its pixels."""
    return grid((1, *shape[1:]), size)


def patch(shape: Shape, size: Pair) -> Table:
    """From a window's corner to each of its values, in the order of a filter's weights."""
    return offsets((size[0], shape[2] * shape[3]), (size[1] * shape[3], 1))


def embed(tape: Tape, small: Array, large: Array, first: Pair, step: Pair = (1, 1)) -> None:
    """Lays a batch on a lattice in a larger one, with zeros elsewhere."""
    _, height, width, _ = small.shape
    places = grid(large.shape, (height, 1 if step[1] == 1 else width), step, first)
    tape.zero(large)
    tape.call(
        kernel("moving.copy_rows", True), small, large, places, len(places), 4, small.nbytes // len(places)
    )


def crop(tape: Tape, large: Array, small: Array, first: Pair) -> None:
    places = grid(large.shape, (small.shape[1], 1), first=first)
    tape.call(
        kernel("moving.copy_rows", False), large, small, places, len(places), 4, small.nbytes // len(places)
    )


def spread(tape: Tape, small: Array, large: Array, factor: Pair) -> None:
    """Repeats each pixel. `large` may be a view of some channels. Rows of numbers take a factor of 1."""
    tape.call(kernel("moving.spread", False), *_blocks(small, large, factor))


def collect(tape: Tape, small: Array, large: Array, factor: Pair) -> None:
    """The backward pass of `spread`."""
    tape.call(kernel("moving.spread", True), *_blocks(small, large, factor))


def _blocks(small: Array, large: Array, factor: Pair) -> tuple[Argument, ...]:
    width, channels = small.shape[-2:]
    return small, large, small.size // (width * channels), width, channels, *factor, large.strides[-2] // 4
