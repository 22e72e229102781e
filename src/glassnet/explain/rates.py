"""Which learning rate suits a network: the same short run at each of many rates."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from glassnet import nn
from glassnet.arguments import checked
from glassnet.data import Dataset, Split, hold_out
from glassnet.data.duplicates import find_groups
from glassnet.errors import GlassnetError
from glassnet.explain.view import BLUE, GREY, INK, RED, Panel, View, mark_powers, table
from glassnet.nn import Array
from glassnet.training.defaults import choose_backbone, choose_recipe
from glassnet.training.holdout import Splits
from glassnet.training.learner import Learner
from glassnet.training.loop import Diverged
from glassnet.training.recipe import Recipe
from glassnet.training.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RATES = [float(f"{digit}e{power}") for power in range(-5, 2) for digit in (1, 3)]
_MOST_EXAMPLES, _HELD_SHARE = 10_000, 0.2
_FEWEST_STEPS, _MOST_STEPS = 20, 100
_BUDGET = 1.5e10  # multiplications in the forward passes of one run
_NEAR = 0.05  # A cost within this share of the lowest is as good.


@dataclass(frozen=True, eq=False, repr=False)
class RateSweep(View):
    """After `steps` steps at each of `rates`: the cost and accuracy on held-out training examples.

    They are NaN where the cost exploded. `guessing` is the accuracy of always naming the commonest class.
    """

    rates: list[float]
    costs: Array
    accuracies: Array
    steps: int
    recipe: Recipe
    guessing: float

    @property
    def suggestion(self) -> float | None:
        """The smallest rate that did about as well as the best, since short runs flatter large rates."""
        learned = self.accuracies > self.guessing + 0.1 * (1 - self.guessing)
        if not learned.any():
            return None
        return self.rates[np.argmax(learned & (self.costs <= (1 + _NEAR) * self.costs[learned].min()))]

    @property
    def advice(self) -> str:
        runs = f"In runs of {self.steps} steps of {self.recipe.name}, with {self.recipe.optimizer},"
        if self.suggestion is None:
            return (
                f"{runs} no rate did much better than guessing. Check the labels, and how the weights start."
            )
        return f"{runs} the rate to try is {self.suggestion:g}."

    def panels(self) -> list[Panel]:
        return [
            Panel(f"Held-out cost after {self.steps} steps", self.advice, self._draw_costs),
            Panel("Held-out accuracy", f"Accuracy against the rate. {self.advice}", self._draw_accuracies),
        ]

    def _draw_costs(self, axes: Axes) -> None:
        self._draw(axes, self.costs, 0.96)
        first = np.nan_to_num(self.costs[0], nan=1)  # all but untrained
        axes.set(ylabel="cost", ylim=(0, 1.5 * first))
        axes.legend(loc="upper left")

    def _draw_accuracies(self, axes: Axes) -> None:
        from matplotlib.ticker import PercentFormatter

        self._draw(axes, self.accuracies, 0.04)
        axes.set(ylabel="accuracy", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    def _draw(self, axes: Axes, values: Array, worst: float) -> None:
        """Runs that exploded are marked at the height `worst`, a share of the axis."""
        axes.semilogx(self.rates, values, "o-", color=BLUE, markersize=4)
        if exploded := [rate for rate, value in zip(self.rates, values, strict=True) if np.isnan(value)]:
            height, along = [worst] * len(exploded), axes.get_xaxis_transform()
            axes.plot(exploded, height, "X", color=RED, transform=along, label="exploded")
        axes.axvline(self.recipe.lr, color=GREY, linestyle=":", label=f"now: {self.recipe.lr:g}")
        if self.suggestion:
            axes.axvline(self.suggestion, color=INK, linewidth=1, label=f"suggested: {self.suggestion:g}")
        axes.set_xlabel("learning rate")
        mark_powers(axes.xaxis)
        axes.grid()

    def __str__(self) -> str:
        rows = [
            [f"{rate:g}", *(("exploded", "") if np.isnan(cost) else (f"{cost:.4g}", f"{accuracy:.1%}"))]
            for rate, cost, accuracy in zip(self.rates, self.costs, self.accuracies, strict=True)
        ]
        return f"{table([['rate', 'cost', 'accuracy'], *rows])}\n\n{self.advice}"


@checked
def sweep_rates(
    data: Dataset,
    recipe: str | Recipe | None = None,
    *,
    network: nn.Network | None = None,
    steps: int | None = None,
    seed: int = 0,
    progress: Callable[[str, int, int], None] | None = None,
    **options: Any,
) -> RateSweep:
    """`recipe`, `network` and `options` are as for `train`. The test split is never used.

    Every run has the same start, the same batches, and the recipe's schedule squeezed into `steps`.
    """
    chosen = choose_recipe(recipe, data.train, network is not None, False).override(**options)
    if chosen.cross_validate:
        raise GlassnetError(
            f"{chosen.name} needs no learning rate from you. Name another recipe, such as mlp."
        )
    if steps is not None and not 0 < steps <= 10_000:
        raise GlassnetError(f"A run in a sweep has 1 to 10,000 steps, not {steps}.")
    kept, held = _divided(data, seed)
    backbone = choose_backbone(chosen, None)
    shape = (backbone.width,) if backbone else kept.inputs.shape[1:]
    batch = len(kept) if chosen.batch_size == "full" else min(chosen.batch_size, len(kept))
    work = batch * (network or chosen.network(shape, len(data.classes))).multiplications(shape)
    steps = steps or int(np.clip(_BUDGET / max(work, 1), _FEWEST_STEPS, _MOST_STEPS))
    short = chosen.override(epochs=steps / math.ceil(len(kept) / batch), min_step_norm=0)

    figures: list[tuple[float, float]] = []
    for done, rate in enumerate(RATES):
        if progress:
            progress("Trying rates", done, len(RATES))
        settings = Settings(short.override(lr=rate), network, backbone, seed)
        figures.append(_cost_and_accuracy(Learner(data.classes, settings, is_repeat=True), kept, held))
        if done and np.isnan(figures[-2:]).all():
            break
    costs, accuracies = np.transpose(figures)
    guessing = float(np.bincount(held.labels).max() / len(held))
    return RateSweep(RATES[: len(figures)], costs, accuracies, steps, chosen, guessing)


def _divided(data: Dataset, seed: int) -> tuple[Split, Split]:
    """Training examples to learn from, and others to judge by."""
    some = data.train.take(np.sort(np.random.default_rng(0).permutation(len(data.train))[:_MOST_EXAMPLES]))
    kept, held = hold_out(some.labels, _HELD_SHARE, abs(seed), find_groups(some, warn=False))
    if len(np.unique(some.labels[held])) < 2:
        raise GlassnetError(f"{data.name} needs two classes of several different examples. Add more.")
    return some.take(kept), some.take(held)


def _cost_and_accuracy(learner: Learner, kept: Split, held: Split) -> tuple[float, float]:
    try:
        model = learner.fit(Splits.whole(kept))
    except Diverged:
        return math.nan, math.nan
    if not np.isfinite(logits := model.logits_of(held)).all():
        return math.nan, math.nan
    costs, hits = model.loss.cost(logits, held.labels)[0], model.loss.correct(logits, held.labels)
    return float(costs.mean(dtype=np.float64)), float(np.mean(hits))
