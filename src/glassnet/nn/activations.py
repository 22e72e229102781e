"""The bends between linear layers."""

import math
from dataclasses import dataclass

import numpy as np

from glassnet.nn.layer import Backward, Layer, Run, Weights
from glassnet.nn.weights import Array


def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x)), in a form that cannot overflow."""
    y: Array = np.exp(-np.logaddexp(0, -x))
    return y


@dataclass(frozen=True)
class ReLU(Layer):
    """y = max(x, 0)."""

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        y = np.maximum(x, 0)
        return y, lambda dy, gradients: dy * (y > 0)


@dataclass(frozen=True)
class Sigmoid(Layer):
    """y = 1 / (1 + exp(-x)), between 0 and 1."""

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        y = sigmoid(x)
        return y, lambda dy, gradients: dy * y * (1 - y)


@dataclass(frozen=True)
class Tanh(Layer):
    """y = tanh(x), between -1 and 1."""

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        y = np.tanh(x)
        return y, lambda dy, gradients: dy * (1 - y * y)


@dataclass(frozen=True)
class GELU(Layer):
    """y = x P(x), a smooth ReLU. P is the normal distribution's, in the usual form with tanh:

    P(x) = (1 + tanh(u)) / 2, where u = sqrt(2 / pi) (x + 0.044715 x^3)
    """

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        scale, cubic = math.sqrt(2 / math.pi), 0.044715
        p = (1 + np.tanh(scale * x * (1 + cubic * x * x))) / 2

        def backward(dy: Array, gradients: Weights) -> Array:
            du = scale * (1 + 3 * cubic * x * x)
            slope: Array = p + x * 2 * p * (1 - p) * du  # the product rule; dP/du = 2 P (1 - P)
            return dy * slope

        return x * p, backward
