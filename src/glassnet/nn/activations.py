"""The bends between linear layers. Each derivative can be read off the output y."""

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
