"""Batch normalisation, with the ReLU and max pooling that follow it."""

from collections.abc import Sequence

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import Argument, allocate_copy
from glassnet.nn.activations import ReLU
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.conv import Conv
from glassnet.nn.dense import Dense
from glassnet.nn.fused.simple import windows
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.layer import Layer, Weights
from glassnet.nn.pooling import MaxPool
from glassnet.nn.weights import Array


def batch_norm(site: Site, layer: BatchNorm, x: Array) -> Stage:
    tape, channels = site.tape, x.shape[-1]
    rows, gain = x.size // channels, site.weights["gain"]
    pool, relu = site.pooling_ahead()
    if pool is None or not site.run.training or not _covers(pool, x):
        pool, relu = None, site.followed_by(ReLU)
    floor = 0.0 if relu else NO_FLOOR

    if site.run.training:
        factors, observed = site.kept("factors", (6, channels)), site.run.observed
        tape.call(
            kernel("channels.measure"),
            x,
            rows,
            channels,
            factors,
            gain,
            site.weights["b"],
            float(layer.epsilon),
            observed["mean"],
            observed["variance"],
            len(x),
        )
    else:
        factors = allocate_copy(np.stack(scale_and_shift(layer, {**site.weights, **site.run.state})))

    # Which x wins a window depends only on the gain's sign, so pool first and normalise just the winners.
    chosen = x
    routes: tuple[Argument, ...] = ()
    if pool:
        shape, tables = (len(x), *pool.window.positions(x.shape[1:]), channels), windows(pool, x)
        chosen, winners = site.kept("chosen", shape), site.kept("winners", shape)
        tape.call(kernel("pooling.max_pool"), x, chosen, *tables, gain, winners)
        routes = (tables[0], tables[2], tables[3], winners)
    y, common = site.saved("y", chosen.shape, x), (chosen.size // channels, channels, factors)
    tape.call(kernel("channels.rescale"), chosen, *common, floor, y)

    def backward(dy: Array) -> Array:
        gradients = site.gradients["gain"], site.gradients["b"]
        tape.call(kernel("channels.measure_backward"), chosen, *common, floor, dy, rows, *gradients)
        # A linear layer's way back does not read its output, so that can be overwritten while in the cache.
        dx = x if ends_linear(site.layers[: site.index]) else site.workspace.spare(x.shape, dy)
        tape.call(kernel("channels.rescale_backward", pool is not None), x, *common, dy, dx, *routes)
        return dx

    return Stage(1 + relu + (pool is not None), y, backward)


def scale_and_shift(layer: BatchNorm, arrays: Weights) -> tuple[Array, Array]:
    """Outside training, the layer is y = scale x + shift."""
    scale = arrays["gain"] / np.sqrt(arrays["variance"] + layer.epsilon)
    return scale, arrays["b"] - arrays["mean"] * scale


def ends_linear(layers: Sequence[Layer]) -> bool:
    return bool(layers) and type(layers[-1]) in (Conv, Dense)


def _covers(pool: MaxPool, x: Array) -> bool:
    size = pool.window.size
    return pool.window.stride == size and x.shape[1] % size[0] == x.shape[2] % size[1] == 0
