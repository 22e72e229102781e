"""The cost as a function of two weights, all others frozen."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet import nn
from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.nn import Array

type WeightName = tuple[int, str, tuple[int, ...]]  # the layer, its array, and the place in that


def weight_name(weight: WeightName) -> str:
    return f"{weight[0]}.{weight[1]}[{','.join(map(str, weight[2]))}]"


def find_weight(model: Model, text: str) -> WeightName:
    """The inverse of `weight_name`, for the arrays of Dense and Conv layers."""
    layers, specs = model.network.layers, model.layout.parameters.specs
    shapes = {
        (index, name): spec.shape
        for index, layer in enumerate(layers)
        for name, spec in specs[index].items()
        if type(layer) in (nn.Dense, nn.Conv)
    }
    if match := re.fullmatch(r"(\d{1,9})\.(\w+)\[(\d{1,9}(?:,\d{1,9})*)\]", text.replace(" ", "")):
        place = tuple(map(int, match[3].split(",")))
        shape = shapes.get((int(match[1]), match[2]), ())
        if len(shape) == len(place) and np.less(place, shape).all():
            return int(match[1]), match[2], place
    arrays = ", ".join(weight_name((*key, shape)) for key, shape in shapes.items())
    raise GlassnetError(
        f"There is no weight {text}. Name one within these arrays, counting from 0: {arrays}."
    )


def layer_input(model: Model, inputs: NDArray[Any], index: int) -> Array:
    """What layer `index` is given for the network's inputs (n, ...)."""
    front, parameters, state = part_of(model, 0, index)
    parts = np.array_split(inputs, len(inputs) // 128 + 1)
    return np.concatenate([front.forward(model.normalised(part), parameters, state)[0] for part in parts])


def part_of(model: Model, start: int, stop: int) -> tuple[nn.Network, Array, Array]:
    """Some of a model's layers as a network of their own, with its parameters and state."""
    whole, network = model.layout, nn.Network(*model.network.layers[start:stop])
    layout = network.layout(whole.shapes[start])

    def gathered(own: Any, theirs: Any, flat: Array) -> Array:
        return np.concatenate(
            [flat[:0], *(flat[theirs.slices[start + index, name]] for index, name in own.slices)]
        )

    parameters = gathered(layout.parameters, whole.parameters, model.parameters)
    return network, parameters, gathered(layout.state, whole.state, model.state)


class Surface:
    """The layers before the two weights run once. Their own layer is linear in them, so its output is
    y + a u + b v when they move by a and b. Only the layers after it run for each point."""

    def __init__(
        self, model: Model, x: Array, labels: NDArray[np.int32], pair: tuple[WeightName, WeightName]
    ) -> None:
        index, packing = pair[0][0], model.layout.parameters
        layer, weights = model.network.layers[index], packing.of_layer(model.parameters, index)
        self._y, directions = layer.forward(x, weights, nn.Run())[0], []
        for _, name, place in pair:
            alone = {key: np.zeros_like(array) for key, array in weights.items()}
            alone[name][place] = 1
            directions.append(layer.forward(x, alone, nn.Run())[0])
        self._directions = np.stack(directions)
        self._rest = part_of(model, index + 1, len(model.network.layers))
        self._loss, self._labels = model.loss, labels
        self.trained = np.array([weights[name][place] for _, name, place in pair], float)
        spread = math.sqrt(float(np.square(self._directions).sum()) / (self._directions[0][..., 0].size * 2))
        self.unit = 1 / spread if spread else 1.0  # a change of weight that moves its unit's sum by about 1
        self._logits: Callable[[Array], Array] = lambda y: y
        if self._rest[0].layers:
            from glassnet.nn.fused import Runner

            self._logits = Runner(*self._rest).logits

    def _outputs(self, at: Array) -> Array:
        return self._y + np.tensordot((at - self.trained).astype(np.float32), self._directions, 1)

    def cost(self, at: Array) -> float:
        """The mean cost with the two weights `at` (2,). Any L2 penalty is left out."""
        costs = self._loss.cost(self._logits(self._outputs(at)), self._labels)[0]
        return float(costs.mean(dtype=np.float64))

    def gradient(self, at: Array) -> Array:
        network, parameters, state = self._rest
        logits, backpropagate = network.forward(self._outputs(at), parameters, state)
        dy = backpropagate(self._loss.cost(logits, self._labels)[1])[1]
        return np.asarray(self._directions.reshape(2, -1) @ dy.ravel() / len(dy))

    def curvature(self, at: Array) -> Array:
        """The Hessian (2, 2), averaged over a stretch wide enough to smooth out kinks."""
        step = self.unit / 10
        rows = np.array(
            [self.gradient(at + step * way) - self.gradient(at - step * way) for way in np.eye(2)]
        )
        return np.asarray((rows + rows.T) / (4 * step))
