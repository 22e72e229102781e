"""The planner: swaps each known run of layers for kernel calls."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from glassnet.kernels.tape import Tape
from glassnet.nn.activations import ReLU, Sigmoid, Tanh
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.conv import Conv
from glassnet.nn.dense import Dense
from glassnet.nn.dropout import Dropout
from glassnet.nn.flatten import Flatten
from glassnet.nn.fused import linear, simple
from glassnet.nn.fused.batch_norm import batch_norm
from glassnet.nn.fused.conv_pool import conv_pool
from glassnet.nn.fused.site import Site, Stage, Workspace
from glassnet.nn.fused.winograd import winograd
from glassnet.nn.layer import Layer, Run
from glassnet.nn.layout import Layout
from glassnet.nn.network import Network
from glassnet.nn.pooling import AveragePool, MaxPool
from glassnet.nn.randomness import Keys
from glassnet.nn.weights import Array

STAGES: dict[type[Layer], Callable[[Site, Any, Array], Stage]] = {
    Dense: linear.dense,
    Conv: lambda site, layer, x: (
        winograd(site, layer, x) or conv_pool(site, layer, x) or linear.conv(site, layer, x)
    ),
    BatchNorm: batch_norm,
    MaxPool: simple.max_pool,
    AveragePool: simple.average_pool,
    Dropout: simple.dropout,
    Flatten: simple.flatten,
    ReLU: simple.activation,
    Sigmoid: simple.activation,
    Tanh: simple.activation,
}


@dataclass(frozen=True)
class Learning:
    """What a plan needs to train, as well as answer."""

    keys: Keys
    gradient: Array  # This and `observed` get sums over pictures. Zero them before each step.
    observed: Array


class Plan:
    """The calls that take one chunk of pictures from `x` to `y`, and on request back again.

    Arrays must come from `allocate`. A step plays `before`, then `tape` for each chunk, then `after`.
    """

    def __init__(
        self,
        network: Network,
        parameters: Array,
        state: Array,
        x: Array,
        workspace: Workspace,
        learning: Learning | None = None,
    ) -> None:
        self.before, self.tape, self.after = Tape(), Tape(), Tape()
        self.x = self.y = x
        self._ways_back: list[Callable[[Array], Array]] = []
        layout, index, wants_dx = network.layout(x.shape[1:]), 0, False
        while index < len(network.layers):
            layer, weights = network.layers[index], layout.parameters.of_layer(parameters, index)
            gradients, run = {}, Run(state=layout.state.of_layer(state, index))
            if learning:
                gradients = layout.parameters.of_layer(learning.gradient, index)
                run = Run(True, learning.keys, run.state, layout.state.of_layer(learning.observed, index))
            site = Site(
                network.layers,
                index,
                (len(x), *layout.shapes[index + 1]),
                weights,
                gradients,
                run,
                wants_dx,
                workspace,
                self.before,
                self.tape,
                self.after,
            )
            layers, self.y, backward = STAGES.get(type(layer), simple.in_numpy)(site, layer, self.y)
            index += layers
            if wants_dx := wants_dx or bool(weights):  # Nothing before the first weights needs a gradient.
                self._ways_back.append(backward)

    def backpropagate(self, dy: Array) -> None:
        for backward in reversed(self._ways_back):
            dy = backward(dy)


def chunk_size(layout: Layout) -> int:
    """Enough pictures to repay reading the weights, and few enough for their activations to stay cached."""
    values = sum(math.prod(shape) for shape in layout.shapes)
    return max(1, min(128, max(2**20, 4 * layout.parameters.size) // values))
