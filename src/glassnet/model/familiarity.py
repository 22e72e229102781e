"""Whether a picture is at all like those that a model learned from, without keeping any one of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.nn import Array

CLUSTER = 8  # different pictures that a centre is the mean of, at least, unless it is the mean of all
_FEWEST_PICTURES = 4
_FAMILIAR_SHARE = 0.97  # of new pictures of the known classes
_MOST_PICTURES = 4000
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Familiarity:
    """An embedding is familiar if its cosine with one of the unit `centres` (count, width) reaches `least`.

    Files in format 1 hold each picture's own embedding instead, and `are_single` says so.
    """

    centres: NDArray[np.float16]
    least: float
    are_single: bool = False

    def __post_init__(self) -> None:
        if self.centres.ndim != 2 or not len(self.centres) or not -1 <= self.least <= 1:
            raise ValueError("its calibration is out of range")

    @classmethod
    def learn(cls, embeddings: Array, groups: NDArray[Any]) -> Familiarity | None:
        """From the training pictures' embeddings (n, width). A group (n,) of near-copies counts once.

        Cross-validation shows how close a new picture comes. With too few pictures to hide one, it is None.
        """
        firsts = np.sort(np.unique(groups, return_index=True)[1])
        if len(firsts) < _FEWEST_PICTURES:
            return None
        spread = np.linspace(0, len(firsts) - 1, min(len(firsts), _MOST_PICTURES)).astype(int)
        points = _unit(embeddings[firsts[spread]].astype(np.float32))
        folds = np.random.default_rng(0).permutation(len(points)) % _FOLDS
        cosines = [points[folds == fold] @ _centres(points[folds != fold]).T for fold in range(_FOLDS)]
        least = np.quantile(np.concatenate([each.max(axis=1) for each in cosines]), 1 - _FAMILIAR_SHARE)
        return cls(_centres(points).astype(np.float16), float(np.clip(least, -1, 1)))

    def shareable(self) -> Familiarity | None:
        """What may be written to a file."""
        if not self.are_single:
            return self
        points = self.centres.astype(np.float32)
        return Familiarity.learn(points, (points @ points.T > 0.98).argmax(axis=1))  # copies form a group

    def of(self, embeddings: Array) -> NDArray[np.bool_]:
        """Which of `embeddings` (n, width) are familiar."""
        return np.asarray((_unit(embeddings) @ self.centres.T.astype(np.float32)).max(axis=1) >= self.least)


def _centres(points: Array) -> Array:
    """Microaggregation: from the outermost inwards, a point and its nearest free neighbours form a cluster.

    Unlike k-means, it never leaves an odd picture in a cluster of its own.
    """
    is_free, sums = np.ones(len(points), bool), []
    for point in np.argsort(points @ points.mean(axis=0)):
        if is_free[point] and is_free.sum() >= 2 * CLUSTER:
            members = np.argpartition(np.where(is_free, -(points @ points[point]), np.inf), CLUSTER)[:CLUSTER]
            is_free[members] = False
            sums.append(points[members].sum(axis=0))
    return _unit(np.array([*sums, points[is_free].sum(axis=0)]))


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit
