"""Activations and dropout. LLVM vectorises these loops by itself."""

import numpy as np

from glassnet.kernels import hashing
from glassnet.kernels.source.language import Floats, Ints, Kernel, exp, f32, inline

scramble, GOLDEN = inline(hashing.scramble), hashing.GOLDEN

# Each activation, and its derivative in terms of its output.
ACTIVATIONS = {
    "ReLU": (lambda x: f32(0) if x < f32(0) else x, lambda y: f32(y > f32(0))),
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


def dropout() -> Kernel:
    """The same keys drop the same values, so this is also its own way back."""

    def kernel(x: Floats, y: Floats, keys: Ints, pictures: int, size: int, layer: int, rate: Floats) -> None:
        threshold, factor = rate[0] * f32(2**24), f32(1) / (f32(1) - rate[0])
        for picture in range(pictures):
            key = scramble(np.uint32(keys[picture] + layer * GOLDEN))
            for i in range(size):
                draw = f32(np.int32(scramble(np.uint32(key + i * GOLDEN)) >> 8))
                y[picture * size + i] = x[picture * size + i] * (factor if draw >= threshold else f32(0))

    return kernel
