"""Connectionist temporal classification (Graves and others, 2006): a cost for text of unknown position."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.nn.losses import Loss, Targets, one_hot
from glassnet.nn.weights import Array

BLANK = 0
TINY = 1e-300


@dataclass(frozen=True)
class CTC(Loss):
    """C = -log of the probability of all paths that spell the target.

    A path names a symbol or the blank at each step; merging its repeats and dropping its blanks spells
    a text. Logits are (batch, 1, steps, symbols), with the blank at 0. Targets are (batch, longest),
    padded with -1. A target that cannot fit in the steps costs nothing and teaches nothing.
    """

    def cost(self, logits: Array, targets: Targets) -> tuple[Array, Array]:
        batch = len(logits)
        p = self.probabilities(logits[:, 0].astype(np.float64))  # (batch, steps, symbols)

        # A path moves through the states blank, first symbol, blank, second symbol, ..., blank.
        states = np.full((batch, 2 * targets.shape[1] + 1), BLANK)
        states[:, 1::2] = targets
        place = np.arange(states.shape[1])
        last = 2 * (targets >= 0).sum(axis=1, keepdims=True)
        states[place > last] = -1
        shows = one_hot(states, p)  # (batch, states, symbols)
        emitted = (p @ shows.transpose(0, 2, 1)).transpose(1, 0, 2)  # (steps, batch, states)
        starts, ends = place <= np.minimum(last, 1), (place >= last - 1) & (place <= last)

        # The way from the end is the same sweep with time and states reversed, so one loop does both.
        arriving, log_scale = _sweep(
            np.concatenate([emitted, emitted[::-1, :, ::-1]], axis=1),
            np.concatenate([states, states[:, ::-1]]),
            np.concatenate([starts, ends[:, ::-1]]),
        )
        alpha, beta = arriving[:, :batch] * emitted, arriving[::-1, batch:, ::-1]
        through = (alpha * beta).transpose(1, 0, 2)  # the paths through each state at each step
        total = through.sum(axis=2, keepdims=True)
        possible = total[:, -1, 0] > 0

        # As for CrossEntropy, dC/dlogits = p - t, where t is now the share of paths that show each symbol.
        t = (through / np.maximum(total, TINY)) @ shows
        costs = -(np.log(np.maximum(total[:, -1, 0], TINY)) + log_scale[:batch]) * possible
        return costs.astype(logits.dtype), ((p - t) * possible[:, None, None])[:, None].astype(logits.dtype)

    def spelled(self, logits: Array) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The likeliest symbol at each step, and whether it adds to the text: both (batch, steps)."""
        path = logits[:, 0].argmax(axis=-1)
        return path, (path != BLANK) & (np.diff(path, axis=1, prepend=BLANK) != 0)

    def correct(self, logits: Array, targets: Targets) -> NDArray[Any]:
        lines = zip(*self.spelled(logits), targets, strict=True)
        return np.array([np.array_equal(path[adds], target[target >= 0]) for path, adds, target in lines])


def _sweep(emitted: Array, states: Targets, starts: NDArray[np.bool_]) -> tuple[Array, Array]:
    """The probability of arriving in each state at each step, rescaled at every step against underflow.

    Also returns, for each line, the log of all that was divided out.
    """
    may_skip = states[:, 2:] != states[:, :-2]  # A blank is optional, except between equal symbols.
    arriving, scales = np.empty_like(emitted), np.ones(emitted.shape[:2])
    arriving[0] = starts
    for step in range(1, len(emitted)):
        before = arriving[step - 1] * emitted[step - 1]
        scales[step] = before.sum(axis=1) + TINY
        before /= scales[step, :, None]
        arriving[step] = before  # stay,
        arriving[step, :, 1:] += before[:, :-1]  # move on,
        arriving[step, :, 2:] += before[:, :-2] * may_skip  # or skip a blank
    return arriving, np.log(scales).sum(axis=0)
