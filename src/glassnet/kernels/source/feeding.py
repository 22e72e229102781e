"""From stored pictures to a batch of floats: x = scale * pixel + shift, with factors for each channel."""

from typing import Any

import numpy as np

from glassnet.kernels.source.language import Bytes, Floats, Ints, Kernel, at, f32, inline, prefetch


def gather(dtype: str) -> Kernel:
    """`scale` and `shift` are repeated to a length of `run`, so that the loop vectorises."""
    line = 64 // np.dtype(dtype).itemsize

    def kernel(
        pictures: Bytes, order: Ints, count: int, size: int, run: int, scale: Floats, shift: Floats, x: Floats
    ) -> None:
        for n in range(count):
            coming = at(
                pictures, order[min(n + 2, count - 1)] * size
            )  # Shuffling defeats the processor's guess.
            for i in range(0, min(size, 32 * line), line):
                prefetch(at(coming, i))
            for first in range(0, size, max(run, 1)):
                picture, out = at(pictures, order[n] * size + first), at(x, n * size + first)
                for i in range(min(run, size - first)):
                    out[i] = f32(picture[i]) * scale[i] + shift[i]

    kernel.__annotations__["pictures"] = {"uint8": Bytes, "float32": Floats}[dtype]
    return kernel


@inline
def between(coordinate: Any, length: Any) -> Any:
    """The pixel before a coordinate, and how far past it the coordinate lies. Edges extend outwards."""
    coordinate = min(max(coordinate, f32(0)), f32(length - 1))
    before = np.int32(min(coordinate, f32(max(length - 2, 0))))
    return before, coordinate - f32(before)


def warp(channels: int) -> Kernel:
    """Like gather, but each pixel is taken from between the four around its `coordinates`.

    These are (count, 2, height, width), down then across, and are overwritten. Only the middle
    loop has scattered reads; the two around it vectorise.
    """

    def kernel(
        pictures: Bytes,
        order: Ints,
        count: int,
        height: int,
        width: int,
        scale: Floats,
        shift: Floats,
        x: Floats,
        coordinates: Floats,
        corners: Ints,
        neighbours: Ints,
    ) -> None:
        area = height * width
        right, below = channels * (width > 1), width * channels * (height > 1)
        for n in range(count):
            picture, out = at(pictures, order[n] * area * channels), at(x, n * area * channels)
            down, across = at(coordinates, 2 * n * area), at(coordinates, (2 * n + 1) * area)
            for i in range(area):
                row, down[i] = between(down[i], height)
                column, across[i] = between(across[i], width)
                corners[i] = (row * width + column) * channels
            for c in range(channels):
                factor, offset = scale[c], shift[c]
                for i in range(area):
                    p = at(picture, corners[i] + c)
                    neighbours[i] = p[0] | p[right] << 8 | p[below] << 16 | p[below + right] << 24
                for i in range(area):
                    four = neighbours[i]
                    a, b = f32(np.int32(four & 255)), f32(np.int32(four >> 8 & 255))
                    d, e = f32(np.int32(four >> 16 & 255)), f32(np.int32(four >> 24 & 255))
                    top, bottom = a + (b - a) * across[i], d + (e - d) * across[i]
                    out[i * channels + c] = (top + (bottom - top) * down[i]) * factor + offset

    return kernel
