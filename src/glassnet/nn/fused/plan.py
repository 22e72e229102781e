"""The planner: swaps each known run of layers for kernel calls."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from glassnet.kernels.tape import Tape
from glassnet.nn.activations import GELU, ReLU, Sigmoid, Tanh
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.containers import Concat, Residual, Sequential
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
    A plan that only answers can share its chunk among `threads`, which then play one of `tapes` each.
    """

    def __init__(
        self, row: Row, x: Array, workspace: Workspace, learning: Learning | None = None, threads: int = 1
    ) -> None:
        site = Site(workspace, learning, tapes=tuple(Tape() for _ in range(threads)))
        self.before, self.tape, self.tapes, self.after = site.before, site.tape, site.tapes, site.after
        self.x, (_, self.y, self.backpropagate, *_) = x, _plan(site, row, x)


def _plan(outer: Site, row: Row, x: Array) -> Stage:
    """A whole row, as one stage."""
    index, wants_dx, stages = 0, outer.wants_dx, list[Stage]()
    while index < len(row):
        layer = row[index].layer
        site = copy.replace(outer, row=row, index=index, inputs=x.shape, wants_dx=wants_dx)
        stage = STAGES.get(type(layer), simple.in_numpy)(site, layer, x)
        index, x = index + stage.layers, stage.y
        if wants_dx := wants_dx or bool(site.node.weights):  # Nothing before the first weights needs dx.
            stages.append(stage)

    def chain_rule(dy: Array, down_to: int = 0) -> Array:
        for stage in reversed(stages[down_to:]):
            dy = stage.backward(dy)
        return dy

    whole = Stage(len(row), x, chain_rule, keeps_dy=bool(stages) and stages[-1].keeps_dy)
    if outer.wants_dx and stages and (onto := stages[0].backward_onto):
        return whole._replace(backward_onto=lambda dy, dx: onto(chain_rule(dy, 1), dx))
    return whole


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


class Sizes(NamedTuple):
    """What follows from one picture's shape."""

    output_shape: Shape
    multiplications: int
    chunk: int  # Enough pictures to repay reading the weights, and few enough to stay in the cache.


def sizes(network: Network, shape: Shape) -> Sizes:
    output_shape = Sequential(*network.layers).output_shape(shape)
    values, parameters, multiplications = network.counts(shape)
    chunk = max(2**20, 4 * parameters) // (values + math.prod(output_shape))
    return Sizes(output_shape, multiplications, max(1, min(128, chunk)))
