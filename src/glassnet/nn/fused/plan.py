"""The planner: swaps each known run of layers for kernel calls."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

from glassnet.nn.activations import GELU, ReLU, Sigmoid, Tanh
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.containers import Concat, Residual
from glassnet.nn.conv import Conv
from glassnet.nn.dense import Dense
from glassnet.nn.dropout import Dropout
from glassnet.nn.flatten import Flatten
from glassnet.nn.fused import branches, linear, simple
from glassnet.nn.fused.batch_norm import batch_norm
from glassnet.nn.fused.conv_pool import conv_pool
from glassnet.nn.fused.rows import Row
from glassnet.nn.fused.site import Learning, Site, Stage, Workspace
from glassnet.nn.fused.winograd import winograd
from glassnet.nn.layer import Layer
from glassnet.nn.network import Network
from glassnet.nn.pooling import AveragePool, GlobalAveragePool, MaxPool
from glassnet.nn.upsample import Upsample
from glassnet.nn.weights import Array, Shape

LONG = 1e10  # multiplications in forward passes, past which a replay must be open to Ctrl-C


class Plan:
    """The calls that take one chunk of pictures from `x` to `y`, and on request back again.

    Arrays must come from `allocate`. A step plays `before`, then `tape` for each chunk, then `after`.
    """

    def __init__(self, row: Row, x: Array, workspace: Workspace, learning: Learning | None = None) -> None:
        site = Site(workspace, learning)
        self.before, self.tape, self.after = site.before, site.tape, site.after
        self.x, (_, self.y, self.backpropagate) = x, _plan(site, row, x)


def _plan(outer: Site, row: Row, x: Array) -> Stage:
    """A whole row, as one stage."""
    index, wants_dx, backwards = 0, outer.wants_dx, []
    while index < len(row):
        layer = row[index].layer
        shape = len(x), *layer.output_shape(x.shape[1:])
        site = copy.replace(outer, row=row, index=index, shape=shape, wants_dx=wants_dx)
        layers, x, backward = STAGES.get(type(layer), simple.in_numpy)(site, layer, x)
        index += layers
        if wants_dx := wants_dx or bool(site.node.weights):  # Nothing before the first weights needs dx.
            backwards.append(backward)

    def chain_rule(dy: Array) -> Array:
        for backward in reversed(backwards):
            dy = backward(dy)
        return dy

    return Stage(len(row), x, chain_rule)


STAGES: dict[type[Layer], Callable[[Site, Any, Array], Stage]] = {
    Dense: linear.dense,
    Conv: lambda site, layer, x: (
        winograd(site, layer, x) or conv_pool(site, layer, x) or linear.conv(site, layer, x)
    ),
    BatchNorm: batch_norm,
    MaxPool: simple.max_pool,
    AveragePool: simple.average_pool,
    GlobalAveragePool: lambda site, layer, x: simple.average_pool(site, AveragePool(x.shape[1:3]), x),
    Upsample: simple.upsample,
    Dropout: simple.dropout,
    Flatten: simple.flatten,
    ReLU: simple.activation,
    GELU: simple.activation,
    Sigmoid: simple.activation,
    Tanh: simple.activation,
    Residual: functools.partial(branches.residual, _plan),
    Concat: functools.partial(branches.concat, _plan),
}


def chunk_size(network: Network, shape: Shape) -> int:
    """Enough pictures to repay reading the weights, and few enough for their activations to stay cached."""
    layout = network.layout(shape)
    values = math.prod(layout.output_shape) + sum(math.prod(given) for *_, given in network.leaves(shape))
    return max(1, min(128, max(2**20, 4 * layout.parameters.size) // values))
