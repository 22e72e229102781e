"""Schedules and optimisers, as a row of numbers for each step. Every engine applies the same rule:

    gradient = the batch's mean gradient + L2 x parameters
    velocity = MOMENTUM x velocity + gradient
    power = BETA2 x power + (1 - BETA2) x gradient^2                       (AdamW only)
    direction = velocity, or for AdamW velocity / (sqrt(power) + EPSILON)
    parameters -= RATE x direction + DECAY x parameters

L2 and DECAY apply to matrices only. Muon is AdamW, except that its hidden matrices take `muon_step`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.nn.layout import Packing
from glassnet.training.recipe import Recipe

RATE, MOMENTUM, BETA2, EPSILON, L2, DECAY, LR, STATE_RATE = range(8)
STATE_MEMORY = 0.1  # the share of the running statistics that a batch replaces
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # of x, x^3 and x^5, for Muon


def is_adaptive(recipe: Recipe) -> bool:
    return recipe.optimizer in ("adamw", "muon")


def learning_rates(recipe: Recipe, steps: NDArray[np.int64], total: int) -> NDArray[np.float64]:
    """The schedule at each of `steps`, which count from 0. One cycle is a line up and a line down to 0."""
    if recipe.schedule == "constant":
        return np.full(len(steps), recipe.lr, np.float64)
    return recipe.lr * np.interp((steps + 0.5) / total, [0, recipe.warmup, 1], [0, 1, 0])


def settings(
    recipe: Recipe, steps: NDArray[np.int64], total: int, fullness: float = 1
) -> NDArray[np.float32]:
    """The rule's numbers, (steps, 8). `fullness` is below 1 for the short batch that ends an epoch."""
    rows = np.zeros((len(steps), 8))
    rows[:, LR] = rows[:, RATE] = learning_rates(recipe, steps, total)
    rows[:, [MOMENTUM, BETA2, L2]] = recipe.momentum, recipe.beta2, recipe.l2
    rows[:, DECAY] = rows[:, LR] * recipe.weight_decay
    rows[:, STATE_RATE] = fullness * np.maximum(STATE_MEMORY, 1 / (steps + 1))  # a plain mean at first
    if is_adaptive(recipe):  # Both averages start from 0, so early on they are too small by known factors.
        root = np.sqrt(1 - recipe.beta2 ** (steps + 1))
        rows[:, RATE] *= root * (1 - recipe.momentum) / (1 - recipe.momentum ** (steps + 1))
        rows[:, EPSILON] = 1e-8 * root
    with np.errstate(over="ignore"):  # An absurd rate becomes infinite, and the loop reports what follows.
        return rows.astype(np.float32)


def at_rate(rows: NDArray[np.float32], lr: float) -> NDArray[np.float32]:
    """`settings` for a learning rate of 1, at another."""
    return rows * np.array([lr if column in (RATE, DECAY, LR) else 1 for column in range(8)], np.float32)


def muon_matrices(recipe: Recipe, packing: Packing) -> list[tuple[slice, int]]:
    """Where each matrix that Muon moves lies, and its number of outputs: all but the first and the last."""
    if recipe.optimizer != "muon":
        return []
    matrices = [
        (place, packing.specs[index][name].shape[-1]) for (index, name), place in packing.slices.items()
    ]
    return [(place, outputs) for place, outputs in matrices if place.stop <= packing.decayed][1:-1]


def stretches(recipe: Recipe, packing: Packing) -> list[tuple[slice, bool]]:
    """The parts of the flat vector that follow the rule, and whether each decays. Muon's lie between them."""
    biases = slice(packing.decayed, packing.size), False
    if muon := muon_matrices(recipe, packing):
        return [(slice(0, muon[0][0].start), True), (slice(muon[-1][0].stop, packing.decayed), True), biases]
    return [(slice(0, packing.decayed), True), biases]


def muon_step(row: Any, matrix: Any, gradient: Any, velocity: Any) -> Any:
    """Moves a matrix about equally along each singular direction of its gradient (Jordan and others, 2024).

    The arrays are (inputs, outputs). Returns the step's squared length.
    """
    gradient = gradient + row[L2] * matrix
    velocity *= row[MOMENTUM]
    velocity += gradient
    x = gradient + row[MOMENTUM] * velocity
    wide = len(x) < x.shape[1]
    x = (x.T if wide else x) / ((x * x).sum() ** 0.5 + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):  # This polynomial lifts every singular value to near 1.
        gram = x.T @ x
        x = a * x + x @ (c * gram @ gram + b * gram)
    # This size of step matches AdamW's, so that one learning rate serves both.
    step = row[LR] * 0.2 * math.sqrt(len(x)) * (x.T if wide else x) + row[DECAY] * matrix
    matrix -= step
    return (step * step).sum()
