from dataclasses import dataclass

import numpy as np

from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.weights import Array, Bias, Matrix, Shape


@dataclass(frozen=True)
class Dense(Layer):
    """y = x W + b, from (batch, inputs) to (batch, units)."""

    units: int

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        self.require(self.units > 0, "at least one unit")
        self.require(len(inputs) == 1, f"a flat input, not {inputs}; put Flatten() before it")
        return (self.units,), {"W": Matrix(inputs[0], self.units), "b": Bias(self.units)}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        def backward(dy: Array, gradients: Weights) -> Array:
            np.matmul(x.T, dy, out=gradients["W"])  # dC/dW = x^T dC/dy
            dy.sum(axis=0, out=gradients["b"])
            return dy @ weights["W"].T

        return x @ weights["W"] + weights["b"], backward
