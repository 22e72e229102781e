"""The backward pass through a convolution, max pooling and ReLU, by the pooling indices.

Of each window one position wins, and ReLU silences about half of those, so some seven in eight of the
convolution's outputs have no gradient. Each that has one adds g x (its patch of the input) to its
filter's gradient, and g x (its filter) to that patch of the input's gradient.
"""

from typing import Any

from numba import types

from glassnet.kernels.source.language import Floats, Ints, Kernel, at, f32, intrinsic
from glassnet.kernels.source.tiles import I64, Emitter, Tile, load, multiply_add, operation, store


@intrinsic
def add_scaled(typing: Any, pointer: Any, stride: Any, tile: Any, factor: Any) -> Any:
    """Adds factor x tile to memory, row after row, since one row's padding may overlap the next row."""

    def write(emit: Emitter, pointer: Any, stride: Any, value: Any, factor: Any) -> None:
        factor = emit.splat(factor)
        for r, row in enumerate(emit.split(value)):
            start = emit.builder.gep(pointer, [emit.builder.mul(I64(r), stride)])
            pairs = zip(row, emit.load_row(start), strict=True)
            emit.store_row([emit.multiply_add(factor, *pair) for pair in pairs], start)

    return operation(types.void(pointer, types.int64, tile, types.float32), tile, write)


def backward(height: int, vectors: int, lanes: int, wants_dx: bool) -> Kernel:
    """Filters are (channels, filter_rows, run), where a run is one row of a patch, padded to whole tiles."""
    kind, width = Tile(height, vectors, lanes), vectors * lanes

    def kernel(
        dy: Floats,
        indices: Ints,
        positions: int,
        block: int,
        channels: int,
        x: Floats,
        dx: Floats,
        stride: int,
        filters: Floats,
        dfilters: Floats,
        dbias: Floats,
        filter_rows: int,
        run: int,
        corners: Ints,
        slopes: Floats,
    ) -> None:
        # Reading what was just written at another alignment stalls, so patches of dx are visited far apart.
        hop = max(block // 8, 1) if wants_dx else 1
        for first in range(0, positions, max(block, 1)):  # A block's part of x stays in the nearest cache.
            for channel in range(channels):
                count = 0
                for start in range(first, first + hop):
                    for position in range(start, min(first + block, positions), hop):
                        index = indices[position * channels + channel]
                        corners[count], slopes[count] = index, dy[position * channels + channel]
                        count += index >= 0  # No branch: it could not be predicted.
                total = f32(0)
                for item in range(count):
                    total += slopes[item]
                dbias[channel] += total

                for row in range(0, filter_rows, height):
                    for column in range(0, run, width):
                        piece, patch = (channel * filter_rows + row) * run + column, row * stride + column
                        sums = load(kind, at(dfilters, piece), run, height)
                        for item in range(count):
                            pixels = load(kind, at(x, patch + corners[item]), stride, height)
                            sums = multiply_add(pixels, slopes[item], sums)
                        store(sums, at(dfilters, piece), run, height, width)
                        if wants_dx:
                            weights = load(kind, at(filters, piece), run, height)
                            for item in range(count):
                                add_scaled(at(dx, patch + corners[item]), stride, weights, slopes[item])

    return kernel
