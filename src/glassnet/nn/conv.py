from dataclasses import dataclass

import numpy as np

from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.weights import Array, Bias, Matrix, Shape
from glassnet.nn.windows import Pair, Window, pair


@dataclass(frozen=True)
class Conv(Layer):
    """y[r, c] = sum over (i, j) of x[r + i, c + j] W[i, j], plus b: one dense layer for each tap.

    From (batch, height, width, inputs) to (batch, rows, columns, channels). `size`, `stride` and
    `padding` are each one number, or (down, across).
    """

    channels: int
    size: int | Pair
    stride: int | Pair = 1
    padding: int | Pair = 0
    bias: bool = True  # Batch normalisation would cancel it.

    @property
    def window(self) -> Window:
        return Window(pair(self.size), pair(self.stride), pair(self.padding))

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        self.require(self.channels > 0, "at least one channel")
        self.window.check(self, inputs)
        specs = {"W": Matrix(*self.window.size, inputs[2], self.channels)}
        bias = {"b": Bias(self.channels)} if self.bias else {}
        return (*self.window.positions(inputs), self.channels), {**specs, **bias}

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        _, height, width, _ = x.shape
        top, left = self.window.padding
        padded = np.pad(x, ((0, 0), (top, top), (left, left), (0, 0)))
        taps = list(self.window.taps(x.shape[1:]))

        def backward(dy: Array, gradients: Weights) -> Array:
            dpadded = np.zeros_like(padded)
            for tap, pixels in taps:  # As in Dense, with every position counted as one more picture.
                gradients["W"][tap] = np.tensordot(padded[pixels], dy, axes=([0, 1, 2], [0, 1, 2]))
                dpadded[pixels] += np.tensordot(dy, weights["W"][tap].T, axes=1)
            if self.bias:
                dy.sum(axis=(0, 1, 2), out=gradients["b"])
            return dpadded[:, top : top + height, left : left + width]

        y = sum(np.tensordot(padded[pixels], weights["W"][tap], axes=1) for tap, pixels in taps)
        return np.add(y, weights.get("b", 0)), backward
