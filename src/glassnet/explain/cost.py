"""What a gradient costs, found three ways.

The network has `depth` layers of `width` tanh units, a[l + 1] = tanh(a[l] W[l]), and its cost is half the
sum of its squared outputs. All three ways are in plain Python, one multiplication at a time, so their seconds
can be compared.
"""

import copy
import functools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from glassnet.arguments import checked
from glassnet.errors import GlassnetError
from glassnet.explain.view import COLOURS, Panel, View, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Matrices = list[list[list[float]]]  # [layer][from unit][to unit]
LARGEST = 64


class Arithmetic:
    """Multiplies, and counts."""

    multiplications = 0

    def times(self, a: float, b: float) -> float:
        self.multiplications += 1
        return a * b

    def dot(self, left: Iterable[float], right: Iterable[float]) -> float:
        return sum(map(self.times, left, right, strict=True))

    def forward(self, weights: Matrices, x: list[float]) -> list[list[float]]:
        """The input, then each layer's outputs. It takes d n^2 multiplications at depth d and width n."""
        a = [x]
        for matrix in weights:
            a.append([math.tanh(self.dot(a[-1], column)) for column in zip(*matrix, strict=True)])
        return a

    def through_tanh(self, da: float, a: float) -> float:
        return self.times(da, 1 - self.times(a, a))


def backpropagation(weights: Matrices, x: list[float], count: Arithmetic) -> Matrices:
    """Each unit's dC/dz is worked out once, from the next layer's."""
    a = count.forward(weights, x)
    da = a[-1]
    gradient: Matrices = []
    for layer in reversed(range(len(weights))):
        dz = list(map(count.through_tanh, da, a[layer + 1], strict=True))
        gradient.insert(0, [[count.times(source, slope) for slope in dz] for source in a[layer]])
        da = [count.dot(row, dz) for row in weights[layer]]
    return gradient


def pass_per_weight(weights: Matrices, x: list[float], count: Arithmetic, step: float = 1e-7) -> Matrices:
    """Each weight is nudged in turn, and the whole network is run again."""

    def cost() -> float:
        outputs = count.forward(weights, x)[-1]
        return count.dot(outputs, outputs) / 2

    before, gradient = cost(), copy.deepcopy(weights)
    for layer, i, j in np.ndindex(len(weights), len(x), len(x)):
        kept = weights[layer][i][j]
        weights[layer][i][j] = kept + step
        gradient[layer][i][j] = (cost() - before) / step
        weights[layer][i][j] = kept
    return gradient


def path_by_path(weights: Matrices, x: list[float], count: Arithmetic) -> Matrices:
    """The chain rule as it is written: every path from a weight to the cost is walked anew."""
    a, units = count.forward(weights, x), range(len(x))

    def dz(layer: int, j: int) -> float:
        if layer == len(weights) - 1:
            return count.through_tanh(a[-1][j], a[-1][j])
        return count.through_tanh(
            count.dot(weights[layer + 1][j], (dz(layer + 1, k) for k in units)), a[layer + 1][j]
        )

    return [
        [[count.times(a[layer][i], dz(layer, j)) for j in units] for i in units]
        for layer in range(len(weights))
    ]


def _path_law(d: int, n: int) -> int:
    # With m layers still to go, dz takes T(m) = 2 + n (1 + T(m - 1)) multiplications, and T(0) = 2.
    walks = [2]
    while len(walks) < d:
        walks.append(2 + n * (1 + walks[-1]))
    return d * n * n + n * n * sum(1 + walk for walk in walks)


@dataclass(frozen=True)
class Method:
    name: str
    gradient: Callable[[Matrices, list[float], Arithmetic], Matrices]
    law: Callable[[int, int], int]  # the exact number of multiplications at a depth and width
    growth: str


METHODS = (
    Method("backpropagation", backpropagation, lambda d, n: d * (3 * n * n + 2 * n), "3 d n²"),
    Method("a pass per weight", pass_per_weight, lambda d, n: (d * n * n + 1) * (d * n * n + n), "d² n⁴"),
    Method("path by path", path_by_path, _path_law, "3 nᵈ⁺¹"),
)


@dataclass(frozen=True)
class Trial:
    """`counted` and `seconds` are None where the law says that the run would take too long."""

    method: str
    depth: int
    width: int
    predicted: int
    counted: int | None
    seconds: float | None


@dataclass(frozen=True, eq=False, repr=False)
class GradientCost(View):
    """What a gradient costs in networks that grow deeper, and in others that grow wider."""

    by_depth: list[Trial]
    by_width: list[Trial]

    def panels(self) -> list[Panel]:
        panels = []
        for measure, words in (("counted", "Multiplications"), ("seconds", "Seconds")):
            for along, trials in (("depth", self.by_depth), ("width", self.by_width)):
                fixed = f"width {trials[0].width}" if along == "depth" else f"depth {trials[0].depth}"
                laws = ", ".join(f"{method.name} as {method.growth}" for method in METHODS)
                title = f"{words} by {along}, at {fixed}"
                draw = functools.partial(_draw, trials=trials, along=along, measure=measure)
                panels.append(Panel(title, f"{title}. With depth d and width n they grow: {laws}.", draw, 3))
        return panels

    def __str__(self) -> str:
        rows = [["depth x width", *(heading for method in METHODS for heading in (method.name, "seconds"))]]
        trials = self.by_depth + self.by_width
        for start in range(0, len(trials), len(METHODS)):
            rows.append([f"{trials[start].depth} x {trials[start].width}"])
            for trial in trials[start : start + len(METHODS)]:
                measured = trial.seconds is not None
                rows[-1] += (
                    [f"{trial.counted:,}", f"{trial.seconds:.5f}"]
                    if measured
                    else [f"({trial.predicted:,})", ""]
                )
        rows.append(["grows as", *(cell for method in METHODS for cell in (method.growth, ""))])
        return (
            "Multiplications for one gradient. Those in brackets come from the law, not from a "
            f"run.\n\n{table(rows)}"
        )


def _draw(axes: Axes, trials: list[Trial], along: str, measure: str) -> None:
    for method, colour, marker in zip(METHODS, COLOURS, "os^", strict=False):
        own = [trial for trial in trials if trial.method == method.name]
        sizes, values = [getattr(t, along) for t in own], np.array([getattr(t, measure) for t in own], float)
        if measure == "counted":
            axes.plot(sizes, [float(trial.predicted) for trial in own], color=colour, linewidth=1)
        style, label = (
            (marker, f"{method.name}: {method.growth}")
            if measure == "counted"
            else (f"{marker}-", method.name)
        )
        axes.plot(sizes, values, style, color=colour, markersize=4.5, linewidth=1, label=label)
    axes.set(
        yscale="log",
        xscale="log" if along == "width" else "linear",
        xlabel="depth d" if along == "depth" else "width n",
    )
    if measure == "counted":
        axes.set_ylabel("marks: counted; lines: the law")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    axes.legend(loc="upper left")
    axes.grid()


@checked
def gradient_cost(
    depths: Sequence[int] = range(1, 11),
    widths: Sequence[int] = (2, 3, 4, 6, 8, 12, 16, 32),
    *,
    depth: int = 4,
    width: int = 4,
    most: float = 4e6,
) -> GradientCost:
    """Tries `depths` at one `width`, and `widths` at one `depth`, in runs of up to `most` multiplications."""
    if not all(1 <= size <= LARGEST for size in (*depths, *widths, depth, width)):
        raise GlassnetError(f"Depths and widths must be from 1 to {LARGEST}.")
    return GradientCost(
        [_trial(method, each, width, most) for each in depths for method in METHODS],
        [_trial(method, depth, each, most) for each in widths for method in METHODS],
    )


def _trial(method: Method, depth: int, width: int, most: float) -> Trial:
    predicted = method.law(depth, width)
    if predicted > most:
        return Trial(method.name, depth, width, predicted, None, None)
    random, seconds = np.random.default_rng(0), math.inf
    weights, x = (
        random.normal(0, width**-0.5, (depth, width, width)).tolist(),
        random.normal(size=width).tolist(),
    )
    for _ in range(5 if predicted < 50_000 else 1):  # The shortest of several is the least disturbed.
        count, started = Arithmetic(), time.perf_counter()
        method.gradient(weights, x, count)
        seconds = min(seconds, time.perf_counter() - started)
    return Trial(method.name, depth, width, predicted, count.multiplications, seconds)
