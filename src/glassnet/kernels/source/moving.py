"""Kernels that only move values."""

from typing import Any

from numba import types
from numba.core import cgutils

from glassnet.kernels.processor import LANES
from glassnet.kernels.source.language import Bytes, Floats, Ints, Kernel, at, intrinsic
from glassnet.kernels.source.tiles import (
    STRIP,
    WIDTH,
    Emitter,
    Tile,
    add,
    full,
    get,
    load,
    operation,
    put,
    store,
)

SQUARE = Tile(LANES, 1)


@intrinsic
def copy_bytes(typing: Any, source: Any, target: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, args[1], args[0], args[2], 1)
        return context.get_dummy_value()

    return types.void(source, target, types.int64), generate


@intrinsic
def flip(typing: Any, square: Any) -> Any:
    """Transposes in registers: log2(n) perfect shuffles of the rows' halves."""

    def write(emit: Emitter, value: Any) -> Any:
        rows, half = [row[0] for row in emit.split(value)], LANES // 2
        weaves = [[lane // 2 + start + lane % 2 * LANES for lane in range(LANES)] for start in (0, half)]
        for _ in range(half.bit_length()):
            rows = [emit.shuffle(rows[r], rows[r + half], weave) for r in range(half) for weave in weaves]
        return emit.join([[row] for row in rows])

    return operation(SQUARE(SQUARE), SQUARE, write)


def zero() -> Kernel:
    def kernel(target: Bytes, count: int) -> None:
        for i in range(count):
            target[i] = 0

    return kernel


def copy_rows(scatter: bool) -> Kernel:
    """Between rows of `width` bytes that lie end to end, and rows that start at places[i] * unit."""

    def kernel(source: Bytes, target: Bytes, places: Ints, count: int, unit: int, width: int) -> None:
        for i in range(count):
            apart, together = places[i] * unit, i * width
            copy_bytes(
                at(source, together if scatter else apart), at(target, apart if scatter else together), width
            )

    return kernel


def spread(backward: bool) -> Kernel:
    """Each pixel of x becomes a block of y, whose pixels lie `stride` apart. Backward, x gets its sum."""

    def kernel(
        x: Floats, y: Floats, rows: int, width: int, channels: int, down: int, across: int, stride: int
    ) -> None:
        for row in range(rows):
            for column in range(width):
                pixel, block = (row * width + column) * channels, (row * down * width + column) * across
                for c in range(0, channels, WIDTH):
                    value = full(STRIP, 0) if backward else get(x, pixel + c)
                    for i in range(down):
                        for j in range(across):
                            place = (block + i * width * across + j) * stride + c
                            if backward:
                                value = add(value, get(y, place))
                            else:
                                put(value, y, place, channels - c)
                    if backward:
                        put(value, x, pixel + c, channels - c)

    return kernel


def add_pixels() -> Kernel:
    """Adds pixels that lie end to end to those at `places`, passing over any place that is negative."""

    def kernel(source: Floats, target: Floats, places: Ints, count: int, channels: int) -> None:
        for i in range(count):
            place = places[i]
            if place >= 0:
                for c in range(0, channels, WIDTH):
                    total = add(get(target, place + c), get(source, i * channels + c))
                    put(total, target, place + c, channels - c)

    return kernel


def transpose() -> Kernel:
    """`count` matrices of (m, n). Strides lie between rows, and steps between matrices."""

    def kernel(
        source: Floats,
        source_stride: int,
        source_step: int,
        target: Floats,
        target_stride: int,
        target_step: int,
        count: int,
        m: int,
        n: int,
    ) -> None:
        for matrix in range(count):
            for i in range(0, m, LANES):
                for j in range(0, n, LANES):
                    square = load(
                        SQUARE, at(source, matrix * source_step + i * source_stride + j), source_stride, m - i
                    )
                    store(
                        flip(square),
                        at(target, matrix * target_step + j * target_stride + i),
                        target_stride,
                        n - j,
                        m - i,
                    )

    return kernel
