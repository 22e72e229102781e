"""How wrong a network's outputs (logits) are, and which way each should move."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.nn.activations import sigmoid
from glassnet.nn.description import Description, describe
from glassnet.nn.weights import Array

type Targets = NDArray[Any]


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)  # Changes nothing, but exp cannot overflow.
    result: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return result


def one_hot(labels: Targets, like: Array) -> Array:
    result: Array = (labels[..., None] == np.arange(like.shape[-1])).astype(like.dtype)
    return result


@dataclass(frozen=True)
class Loss:
    """What training makes small. Subclass this as a frozen dataclass, with a `cost` of your own."""

    def cost(self, logits: Array, targets: Targets) -> tuple[Array, Array]:
        """Each picture's cost, (batch,), and its derivative by each logit, shaped like `logits`."""
        raise NotImplementedError

    def probabilities(self, logits: Array) -> Array:
        return np.exp(log_softmax(logits))

    def correct(self, logits: Array, targets: Targets) -> NDArray[Any]:
        """How right each picture's answer is, from 0 to 1: (batch,)."""
        return _share(logits.argmax(axis=-1) == targets)

    def describe(self) -> Description:
        return describe(self)


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """C = -sum of t log p, where p = softmax(logits) and t is 1 for the right class.

    Smoothing spreads that share of t evenly over all classes, so that logits have no reason to grow for ever.
    Logits (batch, height, width, classes) take a class for each pixel, and the pixels' costs add up.
    """

    smoothing: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.smoothing < 1:
            raise GlassnetError(f"Label smoothing is a share from 0 up to 1, not {self.smoothing}.")

    def cost(self, logits: Array, targets: Targets) -> tuple[Array, Array]:
        t = (1 - self.smoothing) * one_hot(targets, logits) + self.smoothing / logits.shape[-1]
        log_p = log_softmax(logits)
        return -(t * log_p).reshape(len(logits), -1).sum(axis=1), np.exp(log_p) - t


@dataclass(frozen=True)
class Logistic(Loss):
    """One yes-or-no question for each output: C = -sum of t log p + (1 - t) log(1 - p), p = sigmoid(logits).

    Targets are class numbers (one versus all), or each output's own t from 0 to 1, shaped like the logits.
    """

    def cost(self, logits: Array, targets: Targets) -> tuple[Array, Array]:
        t = targets.astype(logits.dtype) if targets.shape == logits.shape else one_hot(targets, logits)
        costs = np.logaddexp(0, logits) - t * logits  # The same formula, simplified.
        return costs.reshape(len(logits), -1).sum(axis=1), sigmoid(logits) - t

    def probabilities(self, logits: Array) -> Array:
        """Each class's "yes", scaled so that the classes add up to 1."""
        return super().probabilities(-np.logaddexp(0, -logits))

    def correct(self, logits: Array, targets: Targets) -> NDArray[Any]:
        if targets.shape != logits.shape:
            return super().correct(logits, targets)
        return _share((logits > 0) == (targets > 0.5))


def _share(right: NDArray[np.bool_]) -> Array:
    """Of each picture's answers."""
    share: Array = right.reshape(len(right), -1).mean(axis=1)
    return share
