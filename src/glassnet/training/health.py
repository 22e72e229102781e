"""Whether a network is in a state to learn, and if not, why, in plain words."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet import nn
from glassnet.model import Model
from glassnet.nn.randomness import batch_keys
from glassnet.nn.tracing import Visit, traced
from glassnet.training.run_state import is_unfinished

log = logging.getLogger("glassnet")

FLAT = 0.04  # A sigmoid or tanh is saturated where its slope is below this share of its steepest.
_EXAMPLES = 128
_MOSTLY_SATURATED, _MOSTLY_DEAD = 0.75, 0.9
_VANISHING = 1e-4  # the first layer's gradient, as a share of the last one's
_RANDOM_STARTS = ("he", "xavier", "small")


@dataclass(frozen=True)
class LayerHealth:
    """What does not apply to a kind of layer is None."""

    index: int
    name: str
    saturated: float | None = None  # the share of a sigmoid's or tanh's outputs where it is flat
    dead: float | None = None  # the share of a ReLU's units or channels that no example turns on
    gradient: float | None = None  # the root mean square of dC/dweight
    alike: bool = False  # whether all of a hidden layer's units have the same weights


def layer_name(index: int | str, layer: nn.Layer) -> str:
    return f"{index} {type(layer).__name__}"


def vital_signs(
    model: Model, inputs: NDArray[Any], labels: NDArray[Any], examples: int = _EXAMPLES
) -> list[LayerHealth]:
    """Each layer that has weights or a bend, in a training pass over some of the network's inputs."""
    chosen = np.random.default_rng(0).permutation(len(inputs))[:examples]
    x, visits = model.normalised(inputs[chosen]), list[Visit]()
    network, keys = traced(model.network, visits.append), batch_keys(0, 0, 1, len(x))[0]
    logits, backpropagate = network.forward(x, model.parameters, model.state, keys)
    gradient, _ = backpropagate(model.loss.cost(logits, labels[chosen])[1] / len(x))
    gradients, signs, is_hidden = model.layout.parameters.named(gradient), [], False
    for place, layer, _, y, weights, _ in reversed(visits):
        index, name = int(place.partition(".")[0]), layer_name(place, layer)
        if weights and not isinstance(layer, nn.Container):
            own = np.concatenate([gradients[f"{place}.{array}"] for array in weights], axis=None)
            matrix = weights.get("W", np.zeros(1))
            alike = is_hidden and matrix.shape[-1] > 1 and np.allclose(matrix, matrix[..., :1], atol=1e-7)
            size = np.sqrt(np.square(own, dtype="f8").mean())
            signs.append(LayerHealth(index, name, gradient=float(size), alike=alike))
            is_hidden = True
        elif isinstance(layer, nn.ReLU):
            signs.append(
                LayerHealth(index, name, dead=float(np.mean(~y.reshape(-1, y.shape[-1]).any(axis=0))))
            )
        elif isinstance(layer, nn.Sigmoid | nn.Tanh):
            slope = 4 * y * (1 - y) if isinstance(layer, nn.Sigmoid) else 1 - y * y
            signs.append(LayerHealth(index, name, saturated=float(np.mean(slope < FLAT))))
    return signs[::-1]


def diagnose(signs: list[LayerHealth], *, trained: bool) -> list[str]:
    """What stands in the way of learning, each with its way out. Only causes are named, not their effects."""
    if alike := [sign for sign in signs if sign.alike]:
        return [
            f"All units of layer {alike[0].name} have the same weights, so they compute the same thing, get "
            "the same gradient and stay alike: the layer can learn no more than one unit could. Start from "
            "small random weights (--init xavier)."
        ]
    problems = []
    way_out = "Start from small weights of both signs (--init xavier)"
    if trained:
        way_out = "Use a smaller learning rate, or s" + way_out[1:]
    worst = max(signs, key=lambda sign: sign.saturated or 0)
    if (worst.saturated or 0) > _MOSTLY_SATURATED:
        problems.append(
            f"{worst.saturated:.0%} of the outputs of layer {worst.name} are saturated: their sums are so "
            "large that the curve is flat there, so almost no gradient passes back through them and the "
            f"network will learn slowly, if at all. {way_out}."
        )
    worst = max(signs, key=lambda sign: sign.dead or 0)
    if (worst.dead or 0) > _MOSTLY_DEAD:
        problems.append(
            f"{worst.dead:.0%} of the units of layer {worst.name} are dead: no example turns them on, so no "
            f"gradient reaches them. {way_out}."
        )
    sizes = [sign.gradient for sign in signs if sign.gradient is not None]
    if not problems and sizes and sizes[0] < _VANISHING * sizes[-1]:
        problems.append(
            f"The gradient fades on its way back, from {sizes[-1]:.1g} in the last layer to {sizes[0]:.1g} "
            "in the first, so the early layers hardly learn. Use fewer layers, or ReLU units."
        )
    return problems


def warn_before(model: Model, inputs: NDArray[Any], labels: NDArray[Any], init: str) -> None:
    """Log why a network that starts like this will not learn. A safe start is not examined."""
    can_saturate = any(isinstance(layer, nn.Sigmoid | nn.Tanh) for layer in model.network.walk())
    if can_saturate or init not in _RANDOM_STARTS:
        for problem in diagnose(vital_signs(model, inputs, labels), trained=False):
            log.warning("Warning: %s", problem)


def warn_after(model: Model, inputs: NDArray[Any], labels: NDArray[Any]) -> None:
    """If a run finished little better than guessing, log so, and why."""
    history = model.record.history
    guessing = np.bincount(labels).max() / len(labels)
    enough = guessing + 0.1 * (1 - guessing)
    lately = [entry["train"]["accuracy"] for entry in history[-3:]]  # the last may be of one short batch
    if is_unfinished(model) or not lately or sum(lately) / len(lately) > enough:
        return
    problems = diagnose(vital_signs(model, inputs, labels), trained=True)
    cause = problems[0] if problems else "Try more epochs, or the rate that `glassnet plot rates` suggests."
    log.warning("Warning: the model does little better than always naming the commonest class. %s", cause)
