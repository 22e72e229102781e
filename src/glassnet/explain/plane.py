"""A whole training run, seen in the plane that holds most of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from glassnet.arguments import checked
from glassnet.data import Dataset
from glassnet.errors import GlassnetError
from glassnet.explain.examples import training_sample, training_split
from glassnet.explain.landscape import check_grid, draw_contours
from glassnet.explain.view import INK, RED, Panel, View
from glassnet.model import Model, Record
from glassnet.nn import Array
from glassnet.training.class_balance import balanced_epoch
from glassnet.training.loop import Progress, fit
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Examples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SNAPSHOTS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Plane(View):
    """`path` (points, 2) is the run's shadow on the plane, which passes through its end, at (0, 0).

    `shares` is how much of the path's squared distance from its end lies along each direction. `true_costs`
    are those of the run itself, and `shadow_costs` those of its shadow.
    """

    across: Array
    up: Array
    costs: Array
    path: Array
    steps: list[int]
    shares: tuple[float, float]
    true_costs: Array
    shadow_costs: Array

    def panels(self) -> list[Panel]:
        costs = (
            f"The cost falls from {self.true_costs[0]:.3g} to {self.true_costs[-1]:.3g}. The shadow's cost "
            f"differs from the run's by up to {np.abs(self.true_costs - self.shadow_costs).max():.2g}."
        )
        return [
            Panel(
                f"The run, in a plane that holds {sum(self.shares):.0%} of it", str(self), self._draw_map, 4
            ),
            Panel("How true the plane is", costs, self._draw_costs, 4),
        ]

    def _draw_map(self, axes: Axes) -> None:
        draw_contours(axes, self.across, self.up, self.costs)
        axes.plot(*self.path.T, "o-", color=RED, markersize=3, linewidth=1.2, label="the run's shadow")
        axes.plot(*self.path[0], "o", color=INK, fillstyle="none", markersize=9, label="start")
        axes.plot(*self.path[-1], "*", color=INK, markersize=10, label="end")
        axes.set(
            xlabel=f"first direction ({self.shares[0]:.0%})",
            ylabel=f"second direction ({self.shares[1]:.0%})",
        )
        axes.legend()

    def _draw_costs(self, axes: Axes) -> None:
        axes.plot(self.steps, self.true_costs, color=INK, label="the run")
        axes.plot(self.steps, self.shadow_costs, "--", color=RED, label="its shadow")
        axes.set(xlabel="step", ylabel="cost")
        axes.legend()
        axes.grid()

    def __str__(self) -> str:
        return (
            f"The plane of the run's two principal directions holds {sum(self.shares):.1%} of its path "
            f"({self.shares[0]:.1%} and {self.shares[1]:.1%}), over {self.steps[-1]:,} steps."
        )


@checked
def run_plane(
    model: Model, data: Dataset, *, grid: int = 25, progress: Callable[[Progress], object] | None = None
) -> Plane:
    """A model file holds only the end of its run, so this trains again with the same recipe, seed and
    examples."""
    check_grid(grid)
    steps, parameters, states = _train_again(model, data, progress)
    offsets = parameters - parameters[-1]
    squares, mixes = np.linalg.eigh((offsets @ offsets.T).astype(np.float64))
    if not squares[-2] > 0:
        raise GlassnetError("This run is too short to span a plane. Train for more steps.")
    directions = ((mixes[:, :-3:-1] / np.sqrt(squares[:-3:-1])).T @ offsets).astype(np.float32)
    path = offsets @ directions.T
    inputs, labels = training_sample(model, data, 500)

    def cost(parameters: Array, state: Array) -> float:
        logits = replace(model, parameters=parameters, state=state).runner.logits(inputs)
        return float(model.loss.cost(logits, labels)[0].mean())

    def cost_at(point: Array) -> float:
        # Running statistics are not on the plane. Those of the nearest points of the run stand in.
        nearness = 1 / (np.square(path - point).sum(axis=1, dtype=np.float64) + 1e-12) ** 2
        state = (nearness / nearness.sum()).astype(np.float32) @ states
        return cost(parameters[-1] + point.astype(np.float32) @ directions, state)

    margin = 0.3 * np.ptp(path, axis=0)
    across, up = np.linspace(path.min(axis=0) - margin, path.max(axis=0) + margin, grid).T
    costs = np.array([[cost_at(np.array([a, b])) for a in across] for b in up])
    shares = float(squares[-1] / squares.sum()), float(squares[-2] / squares.sum())
    true_costs, shadow_costs = (
        np.array(list(map(cost, parameters, states, strict=True))),
        np.array(list(map(cost_at, path))),
    )
    return Plane(across, up, costs, path, steps, shares, true_costs, shadow_costs)


def _train_again(
    model: Model, data: Dataset, progress: Callable[[Progress], object] | None
) -> tuple[list[int], Array, Array]:
    """Steps along the run, with the parameters and the state at each."""
    record = model.record
    if not (record.recipe and record.run) or record.features or record.run.first_step:
        raise GlassnetError(
            "This model did not come from one run that can be repeated, as one from transfer or one that "
            "was trained further does not. Use another."
        )
    recipe, seed = Recipe.from_description(record.recipe, model.network, model.loss), record.run.seed
    split = training_split(model, data)
    if model.learned and (learned := model.learned.includes(split)).any():
        split = split.take(np.flatnonzero(learned))
    first = model.layout.parameters.start(recipe.init, seed), model.layout.state.start()
    snapshots = {0: first}

    def keep(now: Progress) -> None:
        if now.step - max(snapshots) >= now.total / _SNAPSHOTS:
            moment = now.model()
            snapshots[now.step] = moment.parameters, moment.state
        if progress:
            progress(now)

    start = replace(model, parameters=first[0].copy(), state=first[1].copy(), record=Record(), optimiser={})
    source = Examples(
        model.inputs_of(split), split.labels, recipe.batch_size, seed, balanced_epoch(split.labels)
    )
    end = fit(start, source, recipe, seed=seed, progress=keep)
    snapshots[end.record["step"]] = end.parameters, end.state
    parameters, states = map(np.stack, zip(*snapshots.values(), strict=True))
    return list(snapshots), parameters, states
