from dataclasses import dataclass

import numpy as np

from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.weights import Array, Shape
from glassnet.nn.windows import Pair, Window, pair


@dataclass(frozen=True)
class Pool(Layer):
    """One value for each window and channel. Rows and columns that fill no window are dropped."""

    size: int | Pair = 2
    stride: int | Pair | None = None  # By default the windows lie side by side.

    @property
    def window(self) -> Window:
        return Window(pair(self.size), pair(self.size if self.stride is None else self.stride))

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        self.window.check(self, inputs)
        return (*self.window.positions(inputs), inputs[2]), {}


@dataclass(frozen=True)
class MaxPool(Pool):
    """The largest value in each window."""

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        taps = [pixels for _, pixels in self.window.taps(x.shape[1:])]
        candidates = np.stack([x[pixels] for pixels in taps])

        def backward(dy: Array, gradients: Weights) -> Array:
            indices = candidates.argmax(axis=0)  # Only the largest moves the output; the first wins a tie.
            dx = np.zeros_like(x)
            for tap, pixels in enumerate(taps):
                dx[pixels] += dy * (indices == tap)
            return dx

        return candidates.max(axis=0), backward


@dataclass(frozen=True)
class AveragePool(Pool):
    """The mean of each window."""

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        taps = [pixels for _, pixels in self.window.taps(x.shape[1:])]

        def backward(dy: Array, gradients: Weights) -> Array:
            dx = np.zeros_like(x)
            for pixels in taps:
                dx[pixels] += dy / len(taps)
            return dx

        return np.mean([x[pixels] for pixels in taps], axis=0), backward


@dataclass(frozen=True)
class GlobalAveragePool(Layer):
    """The mean of each channel: from (batch, height, width, channels) to (batch, channels)."""

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        self.require(len(inputs) == 3, f"pictures (height, width, channels), not {inputs}")
        return inputs[2:], {}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        pixels = x.shape[1] * x.shape[2]
        return x.mean(axis=(1, 2)), lambda dy, gradients: np.ones_like(x) * dy[:, None, None] / pixels
