"""Layers that run by themselves."""

import dataclasses

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import allocate_copy
from glassnet.nn.dropout import Dropout
from glassnet.nn.fused import geometry
from glassnet.nn.fused.site import Site, Stage
from glassnet.nn.layer import Backward, Layer
from glassnet.nn.pooling import AveragePool, MaxPool, Pool
from glassnet.nn.randomness import fold
from glassnet.nn.weights import Array


def flatten(site: Site, layer: Layer, x: Array) -> Stage:
    return Stage(1, x.reshape(site.shape), lambda dy: dy.reshape(x.shape))


def activation(site: Site, layer: Layer, x: Array) -> Stage:
    name, y = type(layer).__name__, site.saved("y", x.shape, x)
    site.tape.call(kernel("elementwise.activate", name), x, y, x.size)

    def backward(dy: Array) -> Array:
        site.tape.call(kernel("elementwise.activate_backward", name), y, dy, y.size)
        return dy

    return Stage(1, y, backward)


def dropout(site: Site, layer: Dropout, x: Array) -> Stage:
    keys = site.run.keys
    if keys is None:
        return Stage(1, x, lambda dy: dy)

    def drop(source: Array, target: Array) -> Array:
        site.tape.call(
            kernel("elementwise.dropout"),
            source,
            target,
            keys,
            len(x),
            x[0].size,
            site.index,
            float(layer.rate),
        )
        return target

    return Stage(1, drop(x, site.kept("y", x.shape)), lambda dy: drop(dy, site.workspace.spare(x.shape, dy)))


def windows(layer: Pool, x: Array) -> tuple[geometry.Table, int, geometry.Table, int, int]:
    """The arguments that every pooling kernel takes."""
    corners, taps = geometry.corners(x.shape, layer.window), geometry.taps(x.shape, layer.window.size)
    return corners, len(corners), taps, len(taps), x.shape[3]


def max_pool(site: Site, layer: MaxPool, x: Array) -> Stage:
    y = site.saved("y", site.shape, x)
    winners, tables = site.saved("winners", site.shape, x, y), windows(layer, x)
    site.tape.call(kernel("pooling.max_pool"), x, y, *tables, allocate_copy(np.ones(x.shape[3])), winners)

    def backward(dy: Array) -> Array:
        site.tape.zero(dx := site.workspace.spare(x.shape, dy))
        site.tape.call(kernel("pooling.max_pool_backward"), dx, dy, *tables, winners)
        return dx

    return Stage(1, y, backward)


def average_pool(site: Site, layer: AveragePool, x: Array) -> Stage:
    y, tables = site.saved("y", site.shape, x), windows(layer, x)
    site.tape.call(kernel("pooling.average_pool"), x, y, *tables)

    def backward(dy: Array) -> Array:
        site.tape.zero(dx := site.workspace.spare(x.shape, dy))
        site.tape.call(kernel("pooling.average_pool_backward"), dx, dy, *tables)
        return dx

    return Stage(1, y, backward)


def in_numpy(site: Site, layer: Layer, x: Array) -> Stage:
    """Any layer at all, such as a user's own, by its definition. The tape calls back into Python."""
    y = site.saved("y", site.shape, x)
    ways_back: list[Backward] = []

    def play_forward() -> None:
        observed = {name: np.zeros_like(total) for name, total in site.run.observed.items()}
        keys = None if site.run.keys is None else fold(site.run.keys, site.index)
        y[...], way_back = layer.forward(
            x, site.weights, dataclasses.replace(site.run, keys=keys, observed=observed)
        )
        ways_back[:] = [way_back]
        for name, total in site.run.observed.items():
            total += len(x) * observed[name]

    def backward(dy: Array) -> Array:
        dx = site.workspace.spare(x.shape, dy)

        def play_backward() -> None:
            gradients = {name: np.zeros_like(total) for name, total in site.gradients.items()}
            dx[...] = ways_back[0](dy, gradients)
            for name, total in site.gradients.items():
                total += gradients[name]

        site.tape.python(play_backward)
        return dx

    site.tape.python(play_forward)
    return Stage(1, y, backward)
