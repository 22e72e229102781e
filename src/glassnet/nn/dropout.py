from dataclasses import dataclass

from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.weights import Array, Shape


@dataclass(frozen=True)
class Dropout(Layer):
    """In training, silences each value with probability `rate`, and raises the rest to keep the mean."""

    rate: float = 0.5

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        self.require(0 <= self.rate < 1, "a rate from 0 up to, but not including, 1")
        return inputs, {}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        if not run.training:
            return x, lambda dy, gradients: dy
        factor = (run.uniform(x.shape) >= self.rate).astype(x.dtype) / (1 - self.rate)
        return x * factor, lambda dy, gradients: dy * factor
