"""Tables of offsets, which let one kernel serve every shape, and the copies that pad or enlarge."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import Argument, Tape, allocate, shares
from glassnet.nn.weights import Array, Shape
from glassnet.nn.windows import Pair, Window

type Table = NDArray[np.int32]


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


def pooled_corners(shape: Shape, window: Window, pool: Window) -> Table:
    """`corners`, (pooling windows, members): those that a pooling window sees come together."""
    batch, height, width, channels = shape
    down, across = window.stride[0] * width * channels, window.stride[1] * channels
    rows, columns = pool.positions(Window(window.size, window.stride).positions(shape[1:]))
    firsts = offsets(
        (batch, height * width * channels), (rows, pool.stride[0] * down), (columns, pool.stride[1] * across)
    )
    members = offsets((pool.size[0], down), (pool.size[1], across))
    table = allocate((len(firsts), len(members)), np.int32)
    for column, member in zip(table.T, members, strict=True):
        np.add(firsts, member, out=column)
    return table


def patch(shape: Shape, size: Pair) -> Table:
    """From a window's corner to each of its values, in the order of a filter's weights."""
    return offsets((size[0], shape[2] * shape[3]), (size[1] * shape[3], 1))


def met(shape: Shape, window: Window) -> Table:
    """(positions, taps): the pixel that each tap of the window meets, or -1 in the padding."""
    top, left = window.padding
    pixels = grid(shape, (shape[1], shape[2])).reshape(shape[:3])
    padded = np.pad(pixels, ((0, 0), (top, top), (left, left)), constant_values=-1)
    taps = [padded[place].ravel() for _, place in window.taps(shape[1:])]
    return np.stack(taps, axis=-1)


def embed(tape: Tape, small: Array, large: Array, first: Pair) -> None:
    """Lays a batch in a larger one, with zeros around it."""
    places = grid(large.shape, (small.shape[1], 1), first=first)
    tape.zero(large)
    tape.call(
        kernel("moving.copy_rows", True), small, large, places, len(places), 4, small.nbytes // len(places)
    )


def crop(tape: Tape, large: Array, small: Array, first: Pair) -> None:
    places = grid(large.shape, (small.shape[1], 1), first=first)
    tape.call(
        kernel("moving.copy_rows", False), large, small, places, len(places), 4, small.nbytes // len(places)
    )


def spread(tapes: Sequence[Tape], small: Array, large: Array, factor: Pair) -> None:
    """Repeats each pixel. `large` may be a view of some channels. Rows of numbers take a factor of 1."""
    rows = small.reshape(-1, *small.shape[-2:])
    large_rows = large.reshape(len(rows), -1, large.shape[-1], copy=False)
    for tape, share in shares(tapes, len(rows)):
        tape.call(kernel("moving.spread", False), *_blocks(rows[share], large_rows[share], factor))


def collect(tape: Tape, small: Array, large: Array, factor: Pair) -> None:
    """The backward pass of `spread`."""
    tape.call(kernel("moving.spread", True), *_blocks(small, large, factor))


def _blocks(small: Array, large: Array, factor: Pair) -> tuple[Argument, ...]:
    width, channels = small.shape[-2:]
    return small, large, small.size // (width * channels), width, channels, *factor, large.strides[-2] // 4
