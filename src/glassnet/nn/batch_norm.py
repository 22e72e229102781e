from dataclasses import dataclass

import numpy as np

from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.weights import Array, Bias, Gain, Shape, Spread, Statistic


@dataclass(frozen=True)
class BatchNorm(Layer):
    """y = gain (x - mean) / sqrt(variance + epsilon) + b, for each channel (the last axis).

    Training takes the mean and variance of the pictures in hand; afterwards their running averages serve.
    """

    epsilon: float = 1e-5

    def declare(self, inputs: Shape) -> tuple[Shape, Specs]:
        self.require(self.epsilon > 0, "an epsilon above 0")
        n = inputs[-1]
        return inputs, {"gain": Gain(n), "b": Bias(n), "mean": Statistic(n), "variance": Spread(n)}

    def scale_and_shift(self, arrays: Weights) -> tuple[Array, Array]:
        """Outside training, the layer is y = scale x + shift. `arrays` holds its weights and statistics."""
        scale = arrays["gain"] / np.sqrt(arrays["variance"] + self.epsilon)
        return scale, arrays["b"] - arrays["mean"] * scale

    def forward(self, x: Array, weights: Weights, run: Run) -> tuple[Array, Backward]:
        axes = tuple(range(x.ndim - 1))
        if run.training:
            mean, variance = x.mean(axis=axes), x.var(axis=axes)
            count = x.size // x.shape[-1]
            run.observed["mean"][:] = mean
            run.observed["variance"][:] = variance * count / max(count - 1, 1)  # without a sample's bias
        else:
            mean, variance = run.state["mean"], run.state["variance"]
        deviation = np.sqrt(variance + self.epsilon)
        z = (x - mean) / deviation

        def backward(dy: Array, gradients: Weights) -> Array:
            (dy * z).sum(axis=axes, out=gradients["gain"])
            dy.sum(axis=axes, out=gradients["b"])
            dz = dy * weights["gain"]
            if run.training:  # Each x also moves the mean (second term) and the variance (third).
                dz = dz - dz.mean(axis=axes) - z * (dz * z).mean(axis=axes)
            dx: Array = dz / deviation
            return dx

        return weights["gain"] * z + weights["b"], backward
