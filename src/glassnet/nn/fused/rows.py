"""A network as the planner sees it: rows of layers, each layer with its own arrays."""

import copy
from dataclasses import dataclass

from glassnet.kernels.tape import allocate_copy
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.containers import Concat, Residual, Sequential, of_part
from glassnet.nn.conv import Conv
from glassnet.nn.dense import Dense
from glassnet.nn.layer import Layer, Weights
from glassnet.nn.network import Network
from glassnet.nn.weights import Array, Shape

type Row = tuple[Node, ...]


@dataclass(frozen=True)
class Node:
    layer: Layer
    path: tuple[int, ...]  # its number in each container around it, from the outside in
    weights: Weights
    state: Weights
    gradients: Weights  # A stage adds to these, and to `observed` once for each picture.
    observed: Weights
    branches: tuple[Row, ...] = ()


def training_row(
    network: Network, shape: Shape, parameters: Array, state: Array, gradient: Array, observed: Array
) -> Row:
    """The nodes hold views of the flat vectors."""
    layout = network.layout(shape)
    weights, statistics = layout.parameters.named, layout.state.named
    arrays = weights(parameters), statistics(state), weights(gradient), statistics(observed)
    return _row(Sequential(*network.layers), (), arrays)


def answering_row(network: Network, shape: Shape, parameters: Array, state: Array) -> Row:
    """The nodes hold copies, with each batch normalisation merged into the linear layer before it."""
    layout = network.layout(shape)
    weights, statistics = layout.parameters.named(allocate_copy(parameters)), layout.state.named(state.copy())
    return _folded(_row(Sequential(*network.layers), (), (weights, statistics, {}, {})))


def ends_linear(row: Row | list[Node]) -> bool:
    return bool(row) and type(row[-1].layer) in (Conv, Dense)


def _row(layer: Layer, path: tuple[int, ...], arrays: tuple[Weights, ...]) -> Row:
    """A `Sequential` dissolves into the row around it, so that stages can reach across its ends."""
    branches: tuple[Row, ...] = ()
    if type(layer) is Sequential or type(layer) is Residual or type(layer) is Concat:
        branches = tuple(
            _row(part, (*path, index), tuple(of_part(named, index) for named in arrays))
            for index, part in enumerate(layer.parts)
        )
    if type(layer) is Sequential:
        return sum(branches, ())
    if type(layer) is Residual:
        branches = sum(branches[:-1], ()), branches[-1]
    weights, state, gradients, observed = arrays
    return (Node(layer, path, weights, state, gradients, observed, branches),)


def _folded(row: Row) -> Row:
    nodes: list[Node] = []
    for node in row:
        if type(node.layer) is BatchNorm and ends_linear(nodes):
            scale, shift = node.layer.scale_and_shift({**node.weights, **node.state})
            linear = nodes[-1].weights
            linear["W"][...] *= scale
            bias = allocate_copy(linear.get("b", 0) * scale + shift)
            nodes[-1] = copy.replace(nodes[-1], weights={"W": linear["W"], "b": bias})
        else:
            nodes.append(copy.replace(node, branches=tuple(map(_folded, node.branches))))
    return tuple(nodes)
