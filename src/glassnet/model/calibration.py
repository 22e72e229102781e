"""Making a model's confidence mean what it says, and deciding when it is sure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glassnet.nn import Array, Loss

_SURE_SHARE = 0.93  # of right answers
_THRESHOLDS = (0.6, 0.9)
_FAMILIAR_SHARE = 0.98  # of pictures like those learned from
_MAX_REFERENCES = 4000


@dataclass(frozen=True, eq=False)
class Calibration:
    """Logits are divided by `temperature`, and an answer is sure from a confidence of `threshold`.

    With `references`, (count, width) unit vectors that stand for the training pictures, a picture must also
    have a cosine of at least `familiar` with one of them.
    """

    temperature: float = 1.0
    threshold: float = 0.9
    familiar: float = 0.0
    references: NDArray[np.float16] | None = None

    def __post_init__(self) -> None:
        if not (0 < self.temperature < np.inf and 0 <= self.threshold <= 1 and -1 <= self.familiar <= 1):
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

        middle, step = 0.0, 3.0
        for _ in range(7):
            middle, step = min((middle, middle - step, middle + step), key=cost), step / 2
        probabilities = loss.probabilities(logits / 2**middle)
        confidences = np.sort(probabilities[right][probabilities.argmax(axis=1) == labels])
        lowest_sure = confidences[int(len(confidences) * (1 - _SURE_SHARE))] if len(confidences) else 1
        return cls(2**middle, float(np.clip(lowest_sure, *_THRESHOLDS)))

    def knowing(self, looks: Array, groups: NDArray[np.intp]) -> Calibration:
        """This calibration, also doubting pictures unlike `looks`, (n, width), of the training pictures.

        Each training picture is compared with those outside its group (n,) of near-duplicates, which shows
        how close a new picture of a known class comes.
        """
        chosen = np.linspace(0, len(looks) - 1, min(len(looks), _MAX_REFERENCES)).astype(int)
        references, groups = _unit(looks[chosen]), groups[chosen]
        cosines = np.where(groups[:, None] == groups, -1, references @ references.T)
        familiar = float(np.quantile(cosines.max(axis=1), 1 - _FAMILIAR_SHARE))
        return Calibration(self.temperature, self.threshold, familiar, references.astype(np.float16))

    def is_familiar(self, looks: Array) -> NDArray[np.bool_]:
        """Which of `looks`, (n, width), are like a training picture's."""
        if self.references is None:
            return np.ones(len(looks), bool)
        return np.asarray((_unit(looks) @ self.references.T.astype(np.float32)).max(axis=1) >= self.familiar)


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit
