"""Making a model's confidence mean what it says, and deciding when it is sure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glassnet.nn import Array, Loss

_SURE_SHARE = 0.93  # of right answers
_THRESHOLDS = (0.6, 0.9)


@dataclass(frozen=True)
class Calibration:
    """Logits are divided by `temperature`, and an answer is sure from a confidence of `threshold`."""

    temperature: float = 1.0
    threshold: float = 0.9

    def __post_init__(self) -> None:
        if not (0 < self.temperature < np.inf and 0 <= self.threshold <= 1):
            raise ValueError("the calibration is out of range")

    @classmethod
    def fit(cls, logits: Array, labels: NDArray[np.int32], loss: Loss) -> Calibration:
        """From logits (n, classes) of examples that the model did not learn from, and their labels (n,)."""
        count, classes = logits.shape
        right = np.arange(count), labels

        def cost(log_temperature: float) -> float:
            # Like Platt, doubt each label a little: a few right answers do not justify certainty.
            log_p = np.log(loss.probabilities(logits / 2**log_temperature) + 1e-30)
            wrong = (log_p.sum(axis=1) - log_p[right]) / (classes - 1)
            return -float((count + 1) * log_p[right].mean() + wrong.mean())

        # Every run comes here, and importing SciPy's minimisers would add a third to a run on MNIST.
        middle, step = 0.0, 3.0
        for _ in range(7):
            middle, step = min((middle, middle - step, middle + step), key=cost), step / 2
        probabilities = loss.probabilities(logits / 2**middle)
        confidences = np.sort(probabilities[right][probabilities.argmax(axis=1) == labels])
        lowest_sure = confidences[int(len(confidences) * (1 - _SURE_SHARE))] if len(confidences) else 1
        return cls(2**middle, float(np.clip(lowest_sure, *_THRESHOLDS)))
