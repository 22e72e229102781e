from dataclasses import dataclass
from numbers import Integral

from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.weights import Array, Shape
from glassnet.nn.windows import Pair, pair


@dataclass(frozen=True)
class Upsample(Layer):
    """Makes each pixel a block of equal pixels. `factor` is one number, or (down, across)."""

    factor: int | Pair = 2

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        down, across = pair(self.factor)
        self.require(all(isinstance(n, Integral) and n > 0 for n in (down, across)), "a whole factor from 1")
        self.require(len(inputs) == 3, f"pictures (height, width, channels), not {inputs}")
        return (inputs[0] * down, inputs[1] * across, inputs[2]), {}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        (batch, height, width, channels), (down, across) = x.shape, pair(self.factor)

        def backward(dy: Array, gradients: Weights) -> Array:
            dx: Array = dy.reshape(batch, height, down, width, across, channels).sum(axis=(2, 4))
            return dx

        return x.repeat(down, axis=1).repeat(across, axis=2), backward
