"""Layers that run by themselves."""

import functools

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import LINE_FLOATS, allocate_copy, length, shares
from glassnet.nn.activations import GELU
from glassnet.nn.dropout import Dropout
from glassnet.nn.fused import geometry
from glassnet.nn.fused.site import Site, Stage
from glassnet.nn.layer import Backward, Layer, Run
from glassnet.nn.pooling import AveragePool, MaxPool, Pool
from glassnet.nn.randomness import fold
from glassnet.nn.upsample import Upsample
from glassnet.nn.weights import Array
from glassnet.nn.windows import pair


def flatten(site: Site, layer: Layer, x: Array) -> Stage:
    return Stage(1, x.reshape(site.shape), lambda dy: dy.reshape(x.shape))


def activation(site: Site, layer: Layer, x: Array) -> Stage:
    name, y = type(layer).__name__, site.saved("y", x.shape, x)
    for tape, share in shares(site.tapes, x.size, LINE_FLOATS):
        tape.call(kernel("elementwise.activate", name), x.ravel()[share], y.ravel()[share], length(share))

    def backward(dy: Array) -> Array:
        site.tape.call(
            kernel("elementwise.activate_backward", name), x if type(layer) is GELU else y, dy, y.size
        )
        return dy

    return Stage(1, y, backward)


def dropout(site: Site, layer: Dropout, x: Array) -> Stage:
    if not site.learning:
        return Stage(1, x, lambda dy: dy)
    keys, path = site.learning.keys, np.array(site.node.path, np.int32)

    def drop(source: Array, target: Array) -> Array:
        site.tape.call(
            kernel("elementwise.dropout"),
            source,
            target,
            keys,
            len(x),
            x[0].size,
            path,
            len(path),
            float(layer.rate),
        )
        return target

    return Stage(1, drop(x, site.kept("y", x.shape)), lambda dy: drop(dy, site.workspace.spare(x.shape, dy)))


def upsample(site: Site, layer: Upsample, x: Array) -> Stage:
    y = site.saved("y", site.shape, x)
    geometry.spread(site.tapes, x, y, pair(layer.factor))

    def backward(dy: Array) -> Array:
        geometry.collect(site.tape, dx := site.workspace.spare(x.shape, dy), dy, pair(layer.factor))
        return dx

    return Stage(1, y, backward)


def windows(layer: Pool, x: Array) -> tuple[geometry.Table, int, geometry.Table, int, int]:
    """The arguments that every pooling kernel takes."""
    corners, taps = geometry.corners(x.shape, layer.window), geometry.taps(x.shape, layer.window.size)
    return corners, len(corners), taps, len(taps), x.shape[3]


def max_pool(site: Site, layer: MaxPool, x: Array) -> Stage:
    y = site.saved("y", site.shape, x)
    indices = site.kept("indices", site.shape) if site.learning else 0
    corners, positions, taps, window, channels = tables = windows(layer, x)
    pixels, gain = y.reshape(positions, channels), allocate_copy(np.ones(channels))
    for tape, share in shares(site.tapes, positions):
        own = pixels[share], corners[share], length(share)
        tape.call(kernel("pooling.max_pool"), x, *own, taps, window, channels, gain, indices)

    def backward(dy: Array) -> Array:
        dx = site.dx(x, dy)
        site.tape.call(kernel("pooling.max_pool_backward"), dx, dy, *tables, indices)
        return dx

    return Stage(1, y, backward)


def average_pool(site: Site, layer: AveragePool, x: Array) -> Stage:
    y, tables = site.saved("y", site.shape, x), windows(layer, x)
    site.tape.call(kernel("pooling.average_pool"), x, y, *tables)

    def backward(dy: Array) -> Array:
        dx = site.dx(x, dy)
        site.tape.call(kernel("pooling.average_pool_backward"), dx, dy, *tables)
        return dx

    return Stage(1, y, backward)


def in_numpy(site: Site, layer: Layer, x: Array) -> Stage:
    """Any layer at all, such as a user's own, by its definition. The tape calls back into Python."""
    y = site.saved("y", site.shape, x)
    backwards: list[Backward] = []

    def play_forward() -> None:
        observed = {name: np.zeros_like(total) for name, total in site.node.observed.items()}
        keys = functools.reduce(fold, site.node.path, site.learning.keys) if site.learning else None
        y[...], backward = layer.forward(
            x, site.weights, Run(keys is not None, keys, site.node.state, observed)
        )
        backwards[:] = [backward] if site.learning else []
        for name, total in site.node.observed.items():
            total += len(x) * observed[name]

    def backward(dy: Array) -> Array:
        dx = site.workspace.spare(x.shape, dy)

        def play_backward() -> None:
            gradients = {name: np.zeros_like(total) for name, total in site.gradients.items()}
            dx[...] = backwards[0](dy, gradients)
            for name, total in site.gradients.items():
                total += gradients[name]

        site.tape.python(play_backward)
        return dx

    site.tape.python(play_forward)
    return Stage(1, y, backward)
