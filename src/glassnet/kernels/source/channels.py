"""Sums and maps for each channel of an array (rows, channels): biases and batch normalisation.

Batch normalisation is y = scale x + shift, and its backward pass is dx = scale g + slope x + offset, where
g is dC/dy. One pass over the data finds these factors, and another applies them.
"""

import numpy as np

from glassnet.kernels.source.language import Floats, Ints, Kernel, f32, sqrt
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
SCALE, SHIFT, MEAN, PRECISION, SLOPE, OFFSET = range(6)  # the rows of `factors`; PRECISION is 1 / deviation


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
    """Finds the forward factors. Adds the statistics, once for each picture, to `means` and `variances`."""

    def kernel(
        x: Floats,
        rows: int,
        channels: int,
        factors: Floats,
        gain: Floats,
        bias: Floats,
        epsilon: Floats,
        means: Floats,
        variances: Floats,
        pictures: int,
    ) -> None:
        sums, squares = SLOPE * channels, OFFSET * channels  # These rows are free until the backward pass.
        for c in range(2 * channels):
            factors[sums + c] = 0
        for first in range(0, rows, BLOCK):
            for c in range(0, channels, WIDTH):
                total, square, origin = full(STRIP, 0), full(STRIP, 0), get(x, c)
                for row in range(first, min(first + BLOCK, rows)):
                    value = subtract(
                        stream(x, row * channels + c), origin
                    )  # or a large mean would drown the variance
                    total, square = add(total, value), multiply_add(value, value, square)
                put(add(get(factors, sums + c), total), factors, sums + c, channels - c)
                put(add(get(factors, squares + c), square), factors, squares + c, channels - c)
        for c in range(channels):
            drift = factors[sums + c] / rows
            mean, variance = x[c] + drift, abs(factors[squares + c] / rows - drift * drift)
            precision = 1 / sqrt(variance + epsilon[0])
            factors[MEAN * channels + c], factors[PRECISION * channels + c] = mean, precision
            factors[SCALE * channels + c] = gain[c] * precision
            factors[SHIFT * channels + c] = bias[c] - mean * gain[c] * precision
            means[c] += pictures * mean
            variances[c] += pictures * variance * rows / max(rows - 1, 1)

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
    """Finds the backward factors and the weights' gradients, and zeroes dy where the floor was hit.

    After pooling, x and dy hold only the values picked, of `all_rows` that were normalised.
    """

    def kernel(
        x: Floats,
        rows: int,
        channels: int,
        factors: Floats,
        floor: Floats,
        dy: Floats,
        all_rows: int,
        dgain: Floats,
        dbias: Floats,
    ) -> None:
        lowest, products, sums = floor[0], SLOPE * channels, OFFSET * channels
        for c in range(2 * channels):
            factors[products + c] = 0
        for first in range(0, rows, BLOCK):
            for c in range(0, channels, WIDTH):
                scale, shift = get(factors, SCALE * channels + c), get(factors, SHIFT * channels + c)
                total, product, mean = full(STRIP, 0), full(STRIP, 0), get(factors, MEAN * channels + c)
                for row in range(first, min(first + BLOCK, rows)):
                    place = row * channels + c
                    value = stream(x, place)
                    g = where_greater(multiply_add(value, scale, shift), lowest, stream(dy, place), 0)
                    put(g, dy, place, channels - c)
                    total, product = add(total, g), multiply_add(g, subtract(value, mean), product)
                put(add(get(factors, sums + c), total), factors, sums + c, channels - c)
                put(add(get(factors, products + c), product), factors, products + c, channels - c)
        for c in range(channels):
            precision, share = factors[PRECISION * channels + c], factors[SCALE * channels + c] / all_rows
            gain_slope, bias_slope = factors[products + c] * precision, factors[sums + c]
            dgain[c] += gain_slope
            dbias[c] += bias_slope
            slope = -share * gain_slope * precision
            factors[SLOPE * channels + c] = slope
            factors[OFFSET * channels + c] = -share * bias_slope - slope * factors[MEAN * channels + c]

    return kernel


def rescale_backward(pooled: bool) -> Kernel:
    """dx may be x itself. If pooled, the windows cover x exactly, and g goes where `indices` say."""

    def kernel(
        x: Floats,
        rows: int,
        channels: int,
        factors: Floats,
        g: Floats,
        dx: Floats,
        corners: Ints,
        taps: Ints,
        window: int,
        indices: Floats,
    ) -> None:
        for row in range(rows):
            for tap in range(window if pooled else 1):
                pixel = corners[row] + taps[tap] if pooled else row * channels
                for c in range(0, channels, WIDTH):
                    own = stream(g, row * channels + c)
                    if pooled:
                        own = where_equal(stream(indices, row * channels + c), f32(np.int32(tap)), own, 0)
                    total = multiply_add(
                        own, get(factors, SCALE * channels + c), get(factors, OFFSET * channels + c)
                    )
                    total = multiply_add(stream(x, pixel + c), get(factors, SLOPE * channels + c), total)
                    put(total, dx, pixel + c, channels - c)

    return kernel
