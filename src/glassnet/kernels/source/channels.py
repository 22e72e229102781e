"""Sums and maps for each channel of an array (rows, channels): biases and batch normalisation.

Batch normalisation is y = scale x + shift, and its backward pass is dx = scale g + slope x + offset, where
g is dC/dy. One pass over the data measures it, the factors follow from the parts that threads measured,
and another pass applies them.
"""

import numpy as np

from glassnet.kernels.source.language import Floats, Ints, Kernel, at, f32, sqrt
from glassnet.kernels.source.tiles import (
    STRIP,
    WIDTH,
    add,
    at_least,
    full,
    get,
    multiply_add,
    put,
    stream,
    subtract,
    where_equal,
    where_greater,
)

BLOCK = 64  # Summing block by block keeps float32 accurate, and every strip of a row in the cache.
SCALE, SHIFT, MEAN, PRECISION, SLOPE, OFFSET, ROWS = range(7)  # of `factors`; PRECISION is 1 / deviation


def add_sums() -> Kernel:
    def kernel(x: Floats, rows: int, channels: int, sums: Floats) -> None:
        for first in range(0, rows, BLOCK):
            for c in range(0, channels, WIDTH):
                total = full(STRIP, 0)
                for row in range(first, min(first + BLOCK, rows)):
                    total = add(total, stream(x, row * channels + c))
                put(add(get(sums, c), total), sums, c, channels - c)

    return kernel


def measure() -> Kernel:
    """One thread's `part`, (3, channels): the rows' mean, squared distances from it, and count."""

    def kernel(x: Floats, rows: int, channels: int, part: Floats) -> None:
        for c in range(2 * channels):
            part[c] = 0
        for first in range(0, rows, BLOCK):
            for c in range(0, channels, WIDTH):
                # From the first row as origin, or a large mean would drown the variance.
                total, square, origin = full(STRIP, 0), full(STRIP, 0), get(x, c)
                for row in range(first, min(first + BLOCK, rows)):
                    value = subtract(stream(x, row * channels + c), origin)
                    total, square = add(total, value), multiply_add(value, value, square)
                put(add(get(part, c), total), part, c, channels - c)
                put(add(get(part, channels + c), square), part, channels + c, channels - c)
        for c in range(channels):
            drift = part[c] / f32(rows)
            part[channels + c] = abs(part[channels + c] - part[c] * drift)
            part[c], part[2 * channels + c] = x[c] + drift, rows

    return kernel


def forward_factors() -> Kernel:
    """From `count` parts, `stride` apart. Adds the statistics to their sums, once for each picture."""

    def kernel(
        parts: Floats,
        count: int,
        stride: int,
        channels: int,
        factors: Floats,
        gain: Floats,
        bias: Floats,
        epsilon: Floats,
        means: Floats,
        variances: Floats,
        pictures: int,
    ) -> None:
        for c in range(channels):
            rows, mean, squares = 0.0, 0.0, 0.0
            for number in range(count):  # Pooled moments (Chan, Golub and LeVeque, 1979).
                part = at(parts, number * stride + c)
                more, gap = part[2 * channels], part[0] - mean
                mean += gap * more / (rows + more)
                squares += part[channels] + gap * gap * rows * more / (rows + more)
                rows += more
            precision = 1 / sqrt(squares / rows + epsilon[0])
            factors[MEAN * channels + c], factors[PRECISION * channels + c] = mean, precision
            factors[SCALE * channels + c] = gain[c] * precision
            factors[SHIFT * channels + c] = bias[c] - mean * gain[c] * precision
            factors[ROWS * channels + c] = rows
            means[c] += pictures * mean
            variances[c] += pictures * squares / max(rows - 1, 1)

    return kernel


def rescale() -> Kernel:
    """y = max(scale x + shift, floor)."""

    def kernel(x: Floats, rows: int, channels: int, factors: Floats, floor: Floats, y: Floats) -> None:
        lowest = floor[0]
        for row in range(rows):
            for c in range(0, channels, WIDTH):
                scale, shift = get(factors, SCALE * channels + c), get(factors, SHIFT * channels + c)
                place = row * channels + c
                put(at_least(multiply_add(stream(x, place), scale, shift), lowest), y, place, channels - c)

    return kernel


def measure_backward() -> Kernel:
    """One thread's `part`, (2, channels): the sums of g and of g (x - mean), where g is dy above the floor.

    It is also added to the weights' gradients. After pooling, x and dy hold only the values that were picked.
    """

    def kernel(
        x: Floats,
        rows: int,
        channels: int,
        factors: Floats,
        floor: Floats,
        dy: Floats,
        part: Floats,
        dgain: Floats,
        dbias: Floats,
    ) -> None:
        lowest = floor[0]
        for c in range(2 * channels):
            part[c] = 0
        for first in range(0, rows, BLOCK):
            for c in range(0, channels, WIDTH):
                scale, shift = get(factors, SCALE * channels + c), get(factors, SHIFT * channels + c)
                total, product, mean = full(STRIP, 0), full(STRIP, 0), get(factors, MEAN * channels + c)
                for row in range(first, min(first + BLOCK, rows)):
                    place = row * channels + c
                    value = stream(x, place)
                    g = where_greater(multiply_add(value, scale, shift), lowest, stream(dy, place), 0)
                    total, product = add(total, g), multiply_add(g, subtract(value, mean), product)
                put(add(get(part, c), total), part, c, channels - c)
                put(add(get(part, channels + c), product), part, channels + c, channels - c)
        for c in range(channels):
            dgain[c] += part[channels + c] * factors[PRECISION * channels + c]
            dbias[c] += part[c]

    return kernel


def backward_factors() -> Kernel:
    """From `count` parts, `stride` apart."""

    def kernel(parts: Floats, count: int, stride: int, channels: int, factors: Floats) -> None:
        for c in range(channels):
            total, product = f32(0), f32(0)
            for number in range(count):
                total += parts[number * stride + c]
                product += parts[number * stride + channels + c]
            precision = factors[PRECISION * channels + c]
            share = factors[SCALE * channels + c] / factors[ROWS * channels + c]
            slope = -share * product * precision * precision
            factors[SLOPE * channels + c] = slope
            factors[OFFSET * channels + c] = -share * total - slope * factors[MEAN * channels + c]

    return kernel


def rescale_backward(pooled: bool) -> Kernel:
    """dx may be x itself. If pooled, the windows cover x exactly, and g goes where `indices` say."""

    def kernel(
        x: Floats,
        rows: int,
        channels: int,
        factors: Floats,
        floor: Floats,
        dy: Floats,
        dx: Floats,
        corners: Ints,
        taps: Ints,
        window: int,
        indices: Floats,
    ) -> None:
        lowest = floor[0]
        for row in range(rows):
            for c in range(0, channels, WIDTH):
                scale, shift = get(factors, SCALE * channels + c), get(factors, SHIFT * channels + c)
                slope, offset = get(factors, SLOPE * channels + c), get(factors, OFFSET * channels + c)
                own = stream(dy, row * channels + c)
                picked = stream(indices, row * channels + c) if pooled else own
                for tap in range(window if pooled else 1):
                    place = (corners[row] + taps[tap] if pooled else row * channels) + c
                    value = stream(x, place)
                    g = where_greater(multiply_add(value, scale, shift), lowest, own, 0)
                    if pooled:
                        g = where_equal(picked, f32(np.int32(tap)), g, 0)
                    put(multiply_add(value, slope, multiply_add(g, scale, offset)), dx, place, channels - c)

    return kernel
