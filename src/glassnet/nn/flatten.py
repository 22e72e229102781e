import math
from dataclasses import dataclass

from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.weights import Array, Shape


@dataclass(frozen=True)
class Flatten(Layer):
    """From (batch, height, width, channels) to (batch, height * width * channels)."""

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        return (math.prod(inputs),), {}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        return x.reshape(len(x), -1), lambda dy, gradients: dy.reshape(x.shape)
