"""Plain descent and momentum, racing on the cost over two weights."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet import nn
from glassnet.arguments import checked
from glassnet.data import Dataset
from glassnet.errors import GlassnetError
from glassnet.explain.examples import training_sample
from glassnet.explain.surface import Surface, WeightName, find_weight, layer_input, weight_name
from glassnet.explain.view import BLUE, INK, RED, Panel, View, mark_powers
from glassnet.model import Model
from glassnet.nn import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LARGEST_GRID = 400
PATHS = {"none": (), "plain": (0,), "momentum": (1,), "both": (0, 1)}  # which of the two methods are drawn
_STYLES = ("o-", BLUE), ("s-", RED)
_STRETCH = 27  # the ratio of the two curvatures in the valley that is looked for
_LEVEL = 1000  # and the ratio from which its floor counts as level
_ARRIVED = 0.01  # the share of the starting height that is left
_CANDIDATES, _FARTHEST = 400, 1000


@dataclass(frozen=True, eq=False, repr=False)
class Landscape(View):
    """`costs[row, column]` is the cost at (`across[column]`, `up[row]`), on `count` training examples.

    `paths[method]` is (steps + 1, 2), and `heights[method]` how far each of its points is above `lowest`.
    """

    names: tuple[str, str]
    across: Array
    up: Array
    costs: Array
    paths: dict[str, Array]
    heights: dict[str, Array]
    lowest: Array
    stretch: float  # the larger curvature over the smaller
    lr: float
    momentum_lr: float
    count: int
    drawn: str = "both"  # one of PATHS

    @property
    def start(self) -> Array:
        return np.asarray(self.paths["plain descent"][0])

    def arrival(self, method: str) -> int | None:
        """The step from which a method stays within 1% of its starting height."""
        above = np.flatnonzero(self.heights[method] > _ARRIVED * self.heights[method][0])
        step = int(above[-1]) + 1 if len(above) else 0
        return step if step < len(self.heights[method]) else None

    def panels(self) -> list[Panel]:
        alt = f"Contours of the cost over the weights {self.names[0]} and {self.names[1]}. {self}"
        contours = Panel("The cost over two weights", alt, self._draw_map, 4)
        alt = f"Each path's height above the lowest point. {self}"
        heights = Panel("Height along each path", alt, self._draw_heights, 4)
        return [contours, heights] if PATHS[self.drawn] else [contours]

    def _lines(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each drawn method, with its line's format and style."""
        for number in PATHS[self.drawn]:
            method, (form, colour) = list(self.paths)[number], _STYLES[number]
            label = f"{method}, lr {_rounded((self.lr, self.momentum_lr)[number])}"
            style = {"color": colour, "markersize": 3, "linewidth": 1.2, "zorder": 4 - number}
            yield method, form, style | {"label": label}

    def _draw_map(self, axes: Axes) -> None:
        draw_contours(axes, self.across, self.up, self.costs)
        for method, form, style in self._lines():
            axes.plot(*self.paths[method].T, form, **style)
        if PATHS[self.drawn]:
            axes.plot(*self.start, "o", color=INK, fillstyle="none", markersize=9, label="start")
        axes.plot(*self.lowest, "*", color=INK, markersize=10, label="lowest", zorder=5)
        axes.set(xlabel=self.names[0], ylabel=self.names[1])
        axes.legend()

    def _draw_heights(self, axes: Axes) -> None:
        for method, form, style in self._lines():
            heights = self.heights[method]
            axes.semilogy(heights.clip(max(heights[0], 1e-9) * 1e-4), form, **style)
        axes.set(xlabel="step", ylabel="cost above the lowest")
        if np.ptp(np.log10(axes.get_ylim())) > 2:  # else it needs labels between the powers
            mark_powers(axes.yaxis)
        axes.legend()
        axes.grid()

    def __str__(self) -> str:
        if np.ptp(self.costs) < 1e-6:
            return (
                f"The cost does not depend on {' or '.join(self.names)}. With no slope, neither method moves."
            )
        if self.stretch >= _LEVEL:
            shape = (
                "a level trough: the two weights do the same job, so there is no slope along it for "
                "momentum to gather"
            )
        elif self.stretch > 8:
            shape = f"a valley, {self.stretch:.0f} times as curved across as along"
        else:
            shape = "a nearly round bowl, where momentum has little to gain"
        (a, b), (start_a, start_b) = (map(_rounded, point) for point in (self.lowest, self.start))
        rates = f"the learning rate {_rounded(self.lr)}"
        if self.momentum_lr != self.lr:
            rates = f"the learning rates {_rounded(self.lr)} and {_rounded(self.momentum_lr)}"
        return (
            f"The surface is {shape}. It is lowest at {a},{b}. From {start_a},{start_b}, at {rates}, "
            f"{' and '.join(map(self._result, self.paths))}."
        )

    def _result(self, method: str) -> str:
        if (step := self.arrival(method)) is None:
            return f"{method} has not arrived after {len(self.paths[method]) - 1} steps"
        return f"{method} arrives at step {step}"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def draw_contours(axes: Axes, across: Array, up: Array, costs: Array) -> None:
    """Lines that crowd towards the lowest cost, where the detail is."""
    if np.ptp(costs) >= 1e-6:
        levels = costs.min() + np.ptp(costs) * np.linspace(0, 1, 17) ** 3
        axes.contourf(across, up, costs, levels=levels, colors=[str(1 - 0.018 * n) for n in range(16)])
        axes.contour(across, up, costs, levels=levels, colors="#9aa5b1", linewidths=0.5)
    axes.set(xlim=across[[0, -1]], ylim=up[[0, -1]])


@checked
def two_weight_landscape(
    model: Model,
    data: Dataset,
    pair: Sequence[str] = "valley",
    *,
    momentum: float = 0.8,
    lr: float | None = None,
    momentum_lr: float | None = None,
    start: Sequence[float] | None = None,
    steps: int = 30,
    grid: int = 50,
    paths: str = "both",
) -> Landscape:
    """`pair` names two weights of one layer, such as ("1.W[406,3]", "1.W[407,3]"), or asks for a "valley" in
    the output layer, or for the weights of two "border" pixels.

    Both methods take full-batch steps from `start`, the two weights' values. Their rate is `lr`, by default
    the one that takes plain descent straight to the valley's floor, unless momentum has its own
    `momentum_lr`. `paths` draws "none", "plain", "momentum" or "both", always in the same frame.
    """
    rates = [rate for rate in (lr, momentum_lr) if rate is not None]
    if not (0 < momentum < 1 and all(0 < rate < math.inf for rate in rates) and 0 < steps <= 10_000):
        raise GlassnetError("A race needs momentum between 0 and 1, rates above 0, and 1 to 10,000 steps.")
    if start is not None and (np.shape(start) != (2,) or not np.abs(start).max() <= _FARTHEST):
        raise GlassnetError(f"A start is two weights, each within {_FARTHEST:,} of 0, such as -1,0.5.")
    if paths not in PATHS:
        raise GlassnetError(f"There are no paths {paths!r}. Choose {', '.join(PATHS)}.")
    check_grid(grid)
    weights = (
        None if pair == "valley" else _border_pair(model) if pair == "border" else _named_pair(model, pair)
    )
    index = weights[0][0] if weights else _output_layer(model)
    work = sum(map(math.prod, model.layout.shapes[index + 1 :]))  # values computed for each example and point
    inputs, labels = training_sample(model, data, int(np.clip(60_000 // work, 48, 2000)))
    x = layer_input(model, inputs, index)
    weights = weights or _valley_pair(model, index, x, model.loss.probabilities(model.logits(inputs)))
    surface = Surface(model, x, labels, weights)

    lowest = _lowest(surface)
    hessian = surface.curvature(lowest)
    gentle, steep = np.linalg.eigvalsh(hessian)
    stretch = float(steep / max(gentle, 1e-6 * steep, 1e-30))
    origin = _start(surface, lowest, hessian, stretch) if start is None else np.array(start, float)
    lr = lr or _largest_steady_rate(surface, origin, 1 / max(steep, 1e-12))
    momentum_lr = momentum_lr or lr
    routes = {
        "plain descent": _descend(surface, origin, lr, 0, steps),
        f"momentum {momentum:g}": _descend(surface, origin, momentum_lr, momentum, steps),
    }
    for (method, route), rate in zip(routes.items(), (lr, momentum_lr), strict=True):
        if not np.abs(route - origin).max() < 1e6 * surface.unit:
            raise GlassnetError(
                f"With {method} at the learning rate {rate:g} the weights fly off. Use a smaller one."
            )
    points = np.concatenate([*routes.values(), [lowest, lowest - 0.4 * (origin - lowest)]])
    along = {method: np.array([surface.cost(point) for point in route]) for method, route in routes.items()}
    floor = min(surface.cost(lowest), *map(np.min, along.values()))
    middle, half = (
        (points.max(axis=0) + points.min(axis=0)) / 2,
        0.6 * np.ptp(points, axis=0).max() or surface.unit,
    )
    across, up = np.linspace(middle - half, middle + half, grid).T
    costs = np.array([[surface.cost(np.array([a, b])) for a in across] for b in up])
    names = weight_name(weights[0]), weight_name(weights[1])
    heights = {method: values - floor for method, values in along.items()}
    return Landscape(
        names, across, up, costs, routes, heights, lowest, stretch, lr, momentum_lr, len(labels), paths
    )


def check_grid(grid: int) -> None:
    if not 3 <= grid <= LARGEST_GRID:
        raise GlassnetError(f"The grid is {grid} points a side, but it must be from 3 to {LARGEST_GRID}.")


def _descend(surface: Surface, start: Array, lr: float, momentum: float, steps: int) -> Array:
    path, velocity = [start], np.zeros(2)
    for _ in range(steps):
        velocity = momentum * velocity + surface.gradient(path[-1])
        path.append(path[-1] - lr * velocity)
    return np.array(path)


def _start(surface: Surface, lowest: Array, hessian: Array, stretch: float) -> Array:
    """Far along the valley's floor and a little way up its side, yet where the surface is still a bowl."""
    along = math.sqrt(np.clip(stretch, 1, _STRETCH)) if stretch < _LEVEL else 0
    offset = np.linalg.eigh(hessian)[1] @ np.array([along, 1.2]) * surface.unit / 2
    for _ in range(4):
        if np.linalg.norm(surface.curvature(lowest + offset) - hessian) <= 0.3 * np.linalg.norm(hessian):
            break
        offset /= 2
    return np.asarray(lowest + offset)


def _largest_steady_rate(surface: Surface, start: Array, lr: float) -> float:
    """The cost may curve more at the start than at the bottom: halve the rate until a step stops short of
    rising."""
    slope = surface.gradient(start)
    for _ in range(40):
        if surface.cost(start - lr * slope) <= surface.cost(start) - 0.3 * lr * slope @ slope + 1e-9:
            break
        lr /= 2
    return float(lr)


def _lowest(surface: Surface) -> Array:
    """Newton's method from the trained weights, which were fitted to more examples than the surface has."""
    at = surface.trained
    for _ in range(8):
        step = np.linalg.pinv(surface.curvature(at), rcond=1e-4) @ surface.gradient(at)
        step /= max(1, np.linalg.norm(step) / (2 * surface.unit))
        at = min((at, at - step, at - step / 3), key=surface.cost)
    return at


def _output_layer(model: Model) -> int:
    dense = [index for index, layer in enumerate(model.network.layers) if type(layer) is nn.Dense]
    if not dense:
        raise GlassnetError(
            "This network has no Dense layer in which to look for a valley. Name two weights."
        )
    return dense[-1]


def _named_pair(model: Model, names: Sequence[str]) -> tuple[WeightName, WeightName]:
    weights = [] if isinstance(names, str) else [find_weight(model, name) for name in names]
    if len(set(weights)) != 2 or len(weights) != 2 or weights[0][0] != weights[1][0]:
        raise GlassnetError("A pair is 'valley', 'border', or two different weights of the same layer.")
    return weights[0], weights[1]


def _border_pair(model: Model) -> tuple[WeightName, WeightName]:
    """The weights from a picture's first and last pixels to the first unit."""
    layers, shapes = model.network.layers[:2], model.layout.shapes
    if len(shapes[0]) != 3 or [type(layer) for layer in layers] != [nn.Flatten, nn.Dense]:
        raise GlassnetError(
            "In this model no weight belongs to one pixel. Use a softmax, sigmoid or mlp model."
        )
    return (1, "W", (0, 0)), (1, "W", (shapes[1][0] - 1, 0))


def _valley_pair(
    model: Model, index: int, x: Array, p: NDArray[np.floating]
) -> tuple[WeightName, WeightName]:
    """Two inputs of one output that mostly rise and fall together.

    The cost's curvature in the weights of output c is the mean of p_c (1 - p_c) x x^T.
    """
    doubt = p * (1 - p)
    output = int(doubt.sum(axis=0).argmax()) % model.layout.shapes[index + 1][0]
    if x.shape[1] == 1:
        return (index, "W", (0, output)), (index, "b", (output,))
    weighed = x.astype(np.float64) * np.sqrt(doubt[:, output, None] + 1e-9)
    liveliest = np.argsort(-np.average((x - x.mean(axis=0)) ** 2, 0, doubt[:, output] + 1e-9), kind="stable")[
        : min(_CANDIDATES, max(2, x.shape[1] // 2))
    ]
    hessian = weighed[:, liveliest].T @ weighed[:, liveliest] + 1e-30
    first, second = np.triu_indices(len(liveliest), 1)
    a, b, c = hessian[first, first], hessian[second, second], hessian[first, second]
    mean, gap = (a + b) / 2, np.hypot((a - b) / 2, c)
    stretch = (mean + gap) / np.maximum(mean - gap, 1e-9 * mean)
    # Unequal scales also make a valley, but one along an axis teaches less.
    best = np.argmin(np.abs(np.log(stretch / _STRETCH)) + 0.3 * np.abs(np.log(a / b)))
    one, other = liveliest[[first[best], second[best]]].tolist()
    return (index, "W", (one, output)), (index, "W", (other, output))
