"""Hand-derived gradients against central differences, in float64."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from glassnet import nn
from glassnet.arguments import checked
from glassnet.errors import GlassnetError
from glassnet.explain.differences import STEP, TOLERANCE, errors_by_step, slopes_beside, step_panel
from glassnet.explain.view import BLUE, GREY, RED, Panel, View, table
from glassnet.nn import Array
from glassnet.nn.randomness import batch_keys
from glassnet.nn.tracing import Visit, traced
from glassnet.training.health import layer_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PROBES, _BATCH = 24, 3


@dataclass(frozen=True)
class Comparison:
    """The largest relative error among `probes` entries of one gradient. `kinks` more had to be passed
    over."""

    layer: str
    array: str
    error: float
    probes: int
    kinks: int

    @property
    def passed(self) -> bool:
        return self.probes > 0 and self.error <= TOLERANCE


@dataclass(frozen=True, eq=False, repr=False)
class GradientCheck(View):
    """`comparisons` set each derived gradient against central differences."""

    comparisons: list[Comparison]
    _sweep: Callable[[], tuple[Array, Array]]

    @property
    def passed(self) -> bool:
        return all(comparison.passed for comparison in self.comparisons)

    @functools.cached_property
    def errors_by_step(self) -> tuple[Array, Array]:
        """The relative errors of one-sided and of central differences of the whole cost, at each step."""
        return self._sweep()

    def panels(self) -> list[Panel]:
        height = max(3.4, 1 + 0.17 * len(self.comparisons))
        errors = Panel("Each gradient's error", self._verdict(), self._draw_errors, height)
        return [errors, step_panel(*self.errors_by_step)]

    def _draw_errors(self, axes: Axes) -> None:
        for place, each in enumerate(self.comparisons):
            error = np.clip(np.nan_to_num(each.error, nan=1), 1e-13, 2)
            axes.plot(error, place, "o" if each.passed else "X", color=BLUE if each.passed else RED)
        axes.axvline(TOLERANCE, color=GREY, linestyle="--", linewidth=1)
        axes.set_yticks(range(len(self.comparisons)), [f"{c.layer}: {c.array}" for c in self.comparisons])
        axes.set(xscale="log", xlim=(3e-14, 5), xlabel="relative error (dashed: the limit)")
        axes.invert_yaxis()
        axes.grid(axis="y")

    def _verdict(self) -> str:
        if self.passed:
            worst = max(each.error for each in self.comparisons)
            return (
                f"Every gradient is right: the largest relative error is {worst:.1e}, the limit "
                f"{TOLERANCE:.0e}."
            )
        first = next(each for each in self.comparisons if not each.passed)
        if not first.probes:
            return (
                f"The gradient of {first.array} in {first.layer} cannot be checked: the forward pass is not "
                "smooth. Keep it in its input's dtype, and take any random numbers from run.uniform."
            )
        return (
            f"The gradient of {first.array} in {first.layer} is wrong: its relative error is "
            f"{first.error:.1e}."
        )

    def __str__(self) -> str:
        rows = [
            [c.layer, c.array, f"{c.error:.1e}", str(c.probes), str(c.kinks), "ok" if c.passed else "FAILED"]
            for c in self.comparisons
        ]
        return (
            f"{table([['layer', 'gradient of', 'error', 'probes', 'kinks', ''], *rows])}\n\n{self._verdict()}"
        )


@checked
def check_gradient(
    network: nn.Network | nn.Layer,
    shape: nn.Shape = (28, 28, 1),
    loss: nn.Loss | None = None,
    *,
    seed: int = 0,
) -> GradientCheck:
    """Checks each layer alone, so that a fault is pinned on its own layer; then the loss; then all together.

    It takes a training pass with random weights, on random inputs of `shape`.
    """
    network = nn.Network(network) if isinstance(network, nn.Layer) else network
    random, layout = np.random.default_rng(seed), network.layout(shape)
    # No weight is left at 0 or 1, where a missing term or factor would not show.
    parameters = layout.parameters.start("he", seed).astype(np.float64)
    parameters[layout.parameters.decayed :] += random.normal(
        0, 0.2, len(parameters) - layout.parameters.decayed
    )
    state, keys = layout.state.start().astype(np.float64), batch_keys(seed, 0, 1, _BATCH)[0]
    inputs: Array = random.standard_normal((_BATCH, *shape))
    comparisons: list[Comparison] = []

    def check(visit: Visit) -> None:
        place, layer, x, y, weights, run = visit
        name = layer_name(place, layer)
        _require_shape(y, (_BATCH, *layer.output_shape(x.shape[1:])), f"The output of layer {name}")
        is_ours = (
            isinstance(layer, nn.Container) and type(layer) in nn.LAYERS
        )  # Its parts have had their turn.
        comparisons.extend(
            _check_layer(name, layer, x.copy(), weights, [] if is_ours else [*weights], run, random)
        )

    x, _ = traced(network, check).forward(inputs.copy(), parameters, state, keys)
    logits, labels = x.reshape(_BATCH, -1).copy(), random.integers(x[0].size, size=_BATCH)
    loss = loss or nn.CrossEntropy()
    dlogits = loss.cost(logits, labels)[1]
    comparisons.append(
        _compare(type(loss).__name__, "logits", logits, dlogits, lambda: loss.cost(logits, labels)[0], random)
    )

    def costs() -> Array:
        return loss.cost(network.forward(inputs, parameters, state, keys)[0].reshape(_BATCH, -1), labels)[0]

    y, backpropagate = network.forward(inputs, parameters, state, keys)
    gradient, dx = backpropagate(loss.cost(y.reshape(_BATCH, -1), labels)[1].reshape(y.shape))
    name, values, gradient = ("weights", parameters, gradient) if len(parameters) else ("x", inputs, dx)
    comparisons.append(_compare("all together", name, values, gradient, costs, random))
    return GradientCheck(comparisons, lambda: _sweep(values, gradient, costs))


def _check_layer(
    name: str,
    layer: nn.Layer,
    x: Array,
    weights: nn.Weights,
    arrays: list[str],
    run: nn.Run,
    random: np.random.Generator,
) -> Iterator[Comparison]:
    """With a random dy, the layer's backward pass must give the gradient of C = sum of y dy."""
    y, backward = layer.forward(x.copy(), weights, run)
    dy = random.standard_normal(y.shape)
    gradients = {key: np.zeros_like(array) for key, array in weights.items()}
    dx = backward(dy.copy(), gradients)
    _require_shape(dx, x.shape, f"What the backward pass of layer {name} returns")
    for key, values, gradient in [*((key, weights[key], gradients[key]) for key in arrays), ("x", x, dx)]:
        yield _compare(
            name, key, values, gradient, lambda: layer.forward(x.copy(), weights, run)[0] * dy, random
        )


def _require_shape(array: Array, shape: nn.Shape, what: str) -> None:
    if np.shape(array) != shape:
        raise GlassnetError(f"{what} has shape {np.shape(array)}, but it must have {shape}.")


def _compare(
    layer: str,
    name: str,
    values: Array,
    gradient: Array,
    terms: Callable[[], Array],
    random: np.random.Generator,
) -> Comparison:
    """`terms` reads `values`, and its results add up to the cost whose `gradient` is claimed."""
    middle = terms()
    rounding = np.finfo(np.float64).eps * float(np.linalg.norm(middle)) / STEP
    floor = max(100 * rounding / TOLERANCE, 1e-300)  # Below this, a slope is all but lost in rounding.
    # The largest entries, where a wrong factor shows best; and any others, which should perhaps not be 0.
    largest = np.argsort(-np.abs(gradient), axis=None)[: _PROBES // 6]
    errors, kinks = [], 0
    for place in list(dict.fromkeys([*largest, *random.permutation(values.size)[: 4 * _PROBES]])):
        left, right = slopes_beside(values, place, STEP, terms, middle)
        measured, claimed = (left + right) / 2, gradient.flat[place]
        # At a kink the two sides disagree, whatever the claim is, and there is no one slope to compare with.
        if abs(left - right) > TOLERANCE * max(abs(measured), floor):
            kinks += 1
            continue
        errors.append(abs(measured - claimed) / max(abs(measured), abs(claimed), floor))
        if len(errors) == _PROBES:
            break
    return Comparison(layer, name, float(np.max(errors, initial=0)), len(errors), kinks)


def _sweep(values: Array, gradient: Array, terms: Callable[[], Array]) -> tuple[Array, Array]:
    """The median errors over a few weights whose gradients are of a typical size."""
    ranked = np.argsort(-np.abs(gradient), axis=None)[: max(1, np.count_nonzero(gradient))]
    errors = errors_by_step(values, gradient, ranked[len(ranked) // 4 :][:5], terms)
    one_sided, central = np.median(errors, axis=2).clip(1e-16)
    return one_sided, central
