"""The plain engine: a whole training step in NumPy, to read, to step through, and to test the kernels by."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.model import Model
from glassnet.nn import Array
from glassnet.nn.randomness import Keys
from glassnet.training import optimisers
from glassnet.training.engine import Snapshot, even_cuts, starting_optimiser, warp_mixtures
from glassnet.training.optimisers import BETA2, DECAY, EPSILON, L2, MOMENTUM, RATE, STATE_RATE
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches

MOST_AT_ONCE = 256  # pictures in one pass, to bound the memory that a large batch takes


class NumpyEngine:
    is_remote = False

    def __init__(self, model: Model, recipe: Recipe) -> None:
        self.model, self.recipe, self.packing = model, recipe, model.layout.parameters
        self.parameters, self.state = model.parameters.copy(), model.state.copy()
        self.optimiser = {name: vector.copy() for name, vector in starting_optimiser(model, recipe).items()}

    def snapshot(self) -> Snapshot:
        optimiser = {name: vector.copy() for name, vector in self.optimiser.items()}
        return Snapshot(self.parameters.copy(), self.state.copy(), optimiser)

    @np.errstate(over="ignore", invalid="ignore")  # The loop reports a cost that explodes.
    def run(self, batches: Batches, keys: Keys, settings: NDArray[np.float32]) -> NDArray[np.float32]:
        mixtures, report = warp_mixtures(self.recipe, batches, keys), []
        for step, members in enumerate(batches.order):
            x = self.model.normalised(batches.inputs[members])
            if mixtures is not None and self.recipe.augmentation:
                x = resampled(x, mixtures[step] @ self.recipe.augmentation.fields(x.shape[1:]))
            report.append(self.step(x, batches.targets[members], keys[step], settings[step]))
        return np.array(report, np.float32)

    def step(self, x: Array, targets: NDArray[Any], keys: Keys, row: Array) -> tuple[float, float, float]:
        """One step on one batch. Returns its mean cost, its accuracy, and how far the parameters moved."""
        network, loss, batch = self.model.network, self.model.loss, len(x)
        gradient, statistics = np.zeros_like(self.parameters), np.zeros_like(self.state)
        cost = accuracy = 0.0
        group_size = self.recipe.group_size if len(self.state) else MOST_AT_ONCE
        for group in even_cuts(batch, math.ceil(batch / group_size)):
            observed = np.zeros_like(self.state)  # batch normalisation's means and variances in this group
            logits, backpropagate = network.forward(
                x[group], self.parameters, self.state, keys[group], observed
            )
            costs, dlogits = loss.cost(logits, targets[group])
            gradient += backpropagate(dlogits / batch)[0]  # of the batch's mean cost
            statistics += observed * len(logits) / batch
            cost += float(costs.sum()) / batch
            accuracy += float(loss.correct(logits, targets[group]).sum()) / batch

        before = self.parameters.copy()
        self.update(gradient, row)
        self.state += row[STATE_RATE] * (statistics - self.state)
        return cost, accuracy, float(np.linalg.norm(self.parameters - before))

    def update(self, gradient: Array, row: Array) -> None:
        """Moves the parameters downhill. `row` holds this step's rate, momentum and so on."""
        for place, are_matrices in optimisers.stretches(self.recipe, self.packing):
            weights, velocity = self.parameters[place], self.optimiser["velocity"][place]  # views
            l2, decay = (row[L2], row[DECAY]) if are_matrices else (0, 0)  # Biases do not shrink.
            slope = gradient[place] + l2 * weights
            velocity[:] = row[MOMENTUM] * velocity + slope  # With no momentum, this is the slope itself.
            direction = velocity
            if "power" in self.optimiser:  # AdamW divides by each weight's usual size of slope.
                power = self.optimiser["power"][place]
                power[:] = row[BETA2] * power + (1 - row[BETA2]) * slope**2
                direction = velocity / (np.sqrt(power) + row[EPSILON])
            weights -= row[RATE] * direction + decay * weights
        for place, outputs in optimisers.muon_matrices(self.recipe, self.packing):
            vectors = self.parameters, gradient, self.optimiser["velocity"]
            optimisers.muon_step(row, *(vector[place].reshape(-1, outputs) for vector in vectors))


def resampled(x: Array, coordinates: Array) -> Array:
    """Distorted pictures: each new pixel is a blend of the four old ones around its coordinates.

    `coordinates` is (batch, 2, height * width), down and then across. Edges extend outwards.
    """
    batch, height, width, _ = x.shape
    down, across = coordinates[:, 0].clip(0, height - 1), coordinates[:, 1].clip(0, width - 1)
    top, left = down.astype(int), across.astype(int)
    bottom, right = np.minimum(top + 1, height - 1), np.minimum(left + 1, width - 1)
    lower, further, n = (down % 1)[..., None], (across % 1)[..., None], np.arange(batch)[:, None]
    above = (1 - further) * x[n, top, left] + further * x[n, top, right]
    below = (1 - further) * x[n, bottom, left] + further * x[n, bottom, right]
    return np.reshape((1 - lower) * above + lower * below, x.shape)
