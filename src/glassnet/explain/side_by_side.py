"""A few weights' derived and finite-difference gradients, side by side, on one real example of each class."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked
from glassnet.data import Dataset
from glassnet.errors import GlassnetError
from glassnet.explain.differences import (
    STEP,
    STEPS,
    TOLERANCE,
    errors_by_step,
    relative_error,
    slopes_beside,
    step_panel,
)
from glassnet.explain.examples import training_split
from glassnet.explain.surface import WeightName, find_weight, weight_name
from glassnet.explain.tiles import as_rgb, in_rows, tile_panel
from glassnet.explain.view import BLUE, GREY, ORANGE, Panel, View, table
from glassnet.model import Model
from glassnet.nn import Array
from glassnet.nn.layout import Packing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHOSEN, _MOST_WEIGHTS, _MOST_EXAMPLES = 8, 40, 20
_SMALLEST_TRUSTED = (
    1e-8  # Below this step a difference can round to 0, and so agree with a gradient left at 0.
)


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(View):
    """For each of `names`, dC/dweight as backpropagation `derived` it and as (C(w + h) - C(w - h)) / 2h
    `measured` it, where h is `step` and C the summed cost of `examples`."""

    names: list[str]
    derived: Array
    measured: Array
    step: float
    errors_by_step: Array  # (one-sided and central, steps, weights)
    examples: NDArray[Any]
    labels: list[str]

    @property
    def errors(self) -> Array:
        return relative_error(self.measured, self.derived)

    @property
    def passed(self) -> bool:
        """Whether each gradient is right. A step that is too large or too small does not count against it."""
        agrees = self.errors_by_step[1][STEPS >= _SMALLEST_TRUSTED] <= TOLERANCE
        return bool(agrees.any(axis=0).all())

    def panels(self) -> list[Panel]:
        tiles = in_rows([as_rgb(example) for example in self.examples], 4)
        alt = f"The {len(self.labels)} examples whose summed cost is differentiated."
        height = max(3.4, 1 + 0.3 * len(self.names))
        return [
            tile_panel("One example of each class", alt, tiles, captions=self.labels, across=4),
            Panel("Each weight's gradient", self._verdict(), self._draw_pairs, height),
            self._step_panel(),
        ]

    def _step_panel(self) -> Panel:
        matters = self.derived != 0 if self.derived.any() else slice(None)
        one_sided, central = np.median(self.errors_by_step[..., matters], axis=2)
        return step_panel(one_sided, central, self.step)

    def _draw_pairs(self, axes: Axes) -> None:
        places = np.arange(len(self.names))
        axes.barh(places - 0.19, self.derived, 0.38, color=BLUE, label="derived")
        axes.barh(
            places + 0.19, self.measured, 0.38, color=ORANGE, label=f"finite difference, h = {self.step:g}"
        )
        axes.axvline(0, color=GREY, linewidth=1)
        axes.set_yticks(places, self.names)
        axes.set(xlabel="dC / dweight", ylim=(len(places) - 0.5, -0.5 - 0.13 * len(places)))
        axes.legend(loc="upper center", ncols=2, columnspacing=1, handlelength=1, borderaxespad=0)

    def _verdict(self) -> str:
        worst = f"With h = {self.step:g}, the largest relative error is {self.errors.max():.1e}."
        if not self.passed:
            return f"{worst} No other step makes them all agree: a gradient is wrong, or at a kink."
        if self.errors.max() > TOLERANCE:
            return f"{worst} That is the step's fault: at other steps, every gradient agrees."
        return f"{worst} Every gradient is right."

    def __str__(self) -> str:
        columns = zip(self.names, self.derived, self.measured, self.errors, strict=True)
        rows = [[name, f"{a:.11g}", f"{b:.11g}", f"{error:.1e}"] for name, a, b, error in columns]
        heading = ["weight", "derived", "finite difference", "relative error"]
        return f"{table([heading, *rows])}\n\n{self._verdict()}\n{self._step_panel().alt}"


@checked
def compare_gradient(
    model: Model, data: Dataset, weights: Sequence[str] = (), *, step: float = STEP, seed: int = 0
) -> SideBySide:
    """`weights` are names such as "1.W[406,3]". By default, a few that matter from each layer."""
    if not 1e-20 <= step <= 100:
        raise GlassnetError(f"The step is {step:g}, but it must be from 1e-20 to 100. Try {STEP:g}.")
    if len(weights) > _MOST_WEIGHTS:
        raise GlassnetError(f"That is {len(weights)} weights. Name at most {_MOST_WEIGHTS}.")
    if not model.parameters.size:
        raise GlassnetError("This network has no weights, so it has no gradient to compare.")
    random, split, packing = np.random.default_rng(seed), training_split(model, data), model.layout.parameters
    shuffled = random.permutation(len(split))
    examples = split.take(shuffled[np.unique(split.labels[shuffled], return_index=True)[1][:_MOST_EXAMPLES]])
    x = model.normalised(model.inputs_of(examples)).astype(np.float64)
    parameters, state = model.parameters.astype(np.float64), model.state.astype(np.float64)

    def costs() -> Array:
        return model.loss.cost(model.network.forward(x, parameters, state)[0], examples.labels)[0]

    logits, backpropagate = model.network.forward(x, parameters, state)
    gradient = backpropagate(model.loss.cost(logits, examples.labels)[1])[0]
    chosen = [find_weight(model, name) for name in weights] or _lively_weights(packing, gradient, random)
    places = [_place(packing, weight) for weight in chosen]
    measured = np.array([slopes_beside(parameters, place, step, costs, costs()) for place in places]).mean(
        axis=1
    )
    return SideBySide(
        [weight_name(weight) for weight in chosen],
        gradient[places],
        measured,
        step,
        errors_by_step(parameters, gradient, places, costs),
        examples.inputs,
        [model.classes[label] for label in examples.labels],
    )


def _lively_weights(packing: Packing, gradient: Array, random: np.random.Generator) -> list[WeightName]:
    """From each matrix in turn, any of the tenth of its weights whose gradients are the largest."""
    by_array = []
    for (index, name), part in packing.slices.items():
        if part.start < (packing.decayed or packing.size):
            largest = np.argsort(-np.abs(gradient[part]))[: max(_CHOSEN, len(gradient[part]) // 10)]
            places = np.unravel_index(random.permutation(largest)[:_CHOSEN], packing.specs[index][name].shape)
            by_array.append([(index, name, tuple(place)) for place in np.transpose(places).tolist()])
    in_turn = [weight for turn in itertools.zip_longest(*by_array) for weight in turn if weight]
    return sorted(in_turn[:_CHOSEN])


def _place(packing: Packing, weight: WeightName) -> int:
    index, name, place = weight
    return int(packing.slices[index, name].start) + int(
        np.ravel_multi_index(place, packing.specs[index][name].shape)
    )
