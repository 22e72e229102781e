"""Choosing among a backbone's taps by cross-validation.

Leaving a picture out of a ridge regression has a closed form, so a mixture of taps is judged on every
training picture for the price of one matrix inverse.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Indices
from glassnet.nn import Array

# A broad mixture to start from. With a few pictures a class, a choice made from nothing is mostly luck.
START = ("12.token", "12.peak", "12.grid", "7.grid")
_RIDGE = 0.1
_ROUNDS = 5
_LEAST_GAIN = 0.005


@dataclass(frozen=True, eq=False)
class Mixture:
    """Features are used as (features - centre) * scale. `cost` and `accuracy` are cross-validated."""

    shares: dict[str, float]
    centre: Array
    scale: Array
    cost: float
    accuracy: float

    def apply(self, features: Array) -> Array:
        weighed: Array = features - self.centre
        weighed *= self.scale
        return weighed


def choose_taps(
    features: Array, columns: Mapping[str, slice], labels: NDArray[np.int32], groups: Indices
) -> Mixture:
    """Add weight to whichever tap helps most, until none helps. `features` is (n, width)."""
    centre, variance = features.mean(axis=0, dtype=np.float32), features.var(axis=0, dtype=np.float32)
    scale, kernels = np.empty_like(centre), {}
    for tap, own in columns.items():
        # Each feature gets about the same spread, and each tap a mean squared length of 1.
        scale[own] = (variance[own] + 0.1 * variance[own].mean() + 1e-12) ** -0.5
        scale[own] /= np.sqrt(variance[own] @ scale[own] ** 2) + 1e-12
        x = (features[:, own] - centre[own]) * scale[own]
        kernels[tap] = x @ x.T

    def judge(weights: dict[str, int]) -> tuple[float, float]:
        kernel = sum(kernels[tap] * (weight / sum(weights.values())) for tap, weight in weights.items())
        return _left_out(np.asarray(kernel), labels, groups)

    weights = dict.fromkeys([tap for tap in START if tap in columns] or columns, 1)
    best = judge(weights)
    for _ in range(_ROUNDS):
        step = max(1, sum(weights.values()) // 3)
        trials = [weights | {tap: weights.get(tap, 0) + step} for tap in columns]
        score, trial = min(((judge(trial), trial) for trial in trials), key=lambda judged: judged[0])
        if score[0] > best[0] * (1 - _LEAST_GAIN):
            break
        best, weights = score, trial
    shares = {
        tap: weights[tap] / sum(weights.values()) for tap in sorted(weights, key=lambda tap: -weights[tap])
    }
    for tap, own in columns.items():
        scale[own] *= shares.get(tap, 0) ** 0.5
    return Mixture(shares, centre, scale, *best)


def _left_out(kernel: Array, labels: NDArray[np.int32], groups: Indices) -> tuple[float, float]:
    """The squared error and accuracy, with classes weighed equally, when each group in turn is left out."""
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    inverse = np.linalg.inv(kernel + 1 + _RIDGE * np.eye(len(labels), dtype=np.float32))
    pulls = inverse @ targets
    misses = pulls / inverse.diagonal()[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members = np.flatnonzero(groups == group)
        misses[members] = np.linalg.solve(inverse[np.ix_(members, members)], pulls[members])
    weights = 1 / np.bincount(labels)[labels]
    right = (targets - misses).argmax(axis=1) == labels
    cost, accuracy = np.average([(misses**2).sum(axis=1), right], axis=1, weights=weights).tolist()
    return cost, accuracy
