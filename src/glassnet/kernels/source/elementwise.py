"""Activations, sums and dropout. LLVM vectorises the plain loops by itself."""

import math
from typing import Any

import numpy as np

from glassnet.kernels import hashing
from glassnet.kernels.source.language import Floats, Ints, Kernel, exp, f32, inline
from glassnet.kernels.source.tiles import WIDTH, add, at_least, put, stream

scramble, GOLDEN = inline(hashing.scramble), hashing.GOLDEN

SCALE, CUBIC = f32(2 * math.sqrt(2 / math.pi)), f32(0.044715)  # GELU's P(x) is a sigmoid of twice its u


@inline
def gate(x: Any) -> Any:
    return f32(1) / (f32(1) + exp(-SCALE * x * (f32(1) + CUBIC * x * x)))


def gelu_slope(x: Any) -> Any:
    p = gate(x)
    return p + x * p * (f32(1) - p) * SCALE * (f32(1) + f32(3) * CUBIC * x * x)


# Each activation, and its derivative in terms of its output; for GELU, of its input.
ACTIVATIONS = {
    "ReLU": (lambda x: f32(0) if x < f32(0) else x, lambda y: f32(y > f32(0))),
    "GELU": (lambda x: x * gate(x), gelu_slope),
    "Sigmoid": (lambda x: f32(1) / (f32(1) + exp(-x)), lambda y: y * (f32(1) - y)),
    "Tanh": (lambda x: f32(1) - f32(2) / (f32(1) + exp(x + x)), lambda y: f32(1) - y * y),
}


def activate(name: str) -> Kernel:
    function = inline(ACTIVATIONS[name][0])

    def kernel(x: Floats, y: Floats, count: int) -> None:
        for i in range(count):
            y[i] = function(x[i])

    return kernel


def activate_backward(name: str) -> Kernel:
    """Turns dC/dy into dC/dx, in place."""
    slope = inline(ACTIVATIONS[name][1])

    def kernel(y: Floats, dy: Floats, count: int) -> None:
        for i in range(count):
            dy[i] *= slope(y[i])

    return kernel


def add_up() -> Kernel:
    """y = max(a + b, floor). y may be a or b."""

    def kernel(a: Floats, b: Floats, y: Floats, count: int, floor: Floats) -> None:
        lowest = floor[0]
        for i in range(0, count, WIDTH):
            put(at_least(add(stream(a, i), stream(b, i)), lowest), y, i, count - i)

    return kernel


def dropout() -> Kernel:
    """The same keys drop the same values, so this is also its own backward pass."""

    def kernel(
        x: Floats, y: Floats, keys: Ints, pictures: int, size: int, path: Ints, depth: int, rate: Floats
    ) -> None:
        threshold, factor = rate[0] * f32(2**24), f32(1) / (f32(1) - rate[0])
        for picture in range(pictures):
            key = np.uint32(keys[picture])
            for level in range(depth):
                key = scramble(np.uint32(key + path[level] * GOLDEN))
            for i in range(size):
                draw = f32(np.int32(scramble(np.uint32(key + i * GOLDEN)) >> 8))
                y[picture * size + i] = x[picture * size + i] * (factor if draw >= threshold else f32(0))

    return kernel
