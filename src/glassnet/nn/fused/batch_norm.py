"""Batch normalisation, with the ReLU and max pooling that follow it."""

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import Argument, allocate_copy
from glassnet.nn.activations import ReLU
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.fused.rows import ends_linear
from glassnet.nn.fused.simple import windows
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.pooling import MaxPool
from glassnet.nn.weights import Array


def batch_norm(site: Site, layer: BatchNorm, x: Array) -> Stage:
    tape, channels = site.tape, x.shape[-1]
    rows, gain = x.size // channels, site.weights["gain"]
    pool, relu = site.pooling_ahead()
    if pool is None or not site.learning or not _covers(pool, x):
        pool, relu = None, site.followed_by(ReLU)
    floor = 0.0 if relu else NO_FLOOR

    if site.learning:
        factors, observed = site.kept("factors", (6, channels)), site.node.observed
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
        factors = allocate_copy(np.stack(layer.scale_and_shift({**site.weights, **site.node.state})))

    # Which x a window picks depends only on the gain's sign, so pool first and normalise just those.
    chosen = x
    routes: tuple[Argument, ...] = ()
    if pool:
        shape, tables = (len(x), *pool.window.positions(x.shape[1:]), channels), windows(pool, x)
        chosen, indices = site.kept("chosen", shape), site.kept("indices", shape)
        tape.call(kernel("pooling.max_pool"), x, chosen, *tables, gain, indices)
        routes = (tables[0], tables[2], tables[3], indices)
    y, common = site.saved("y", chosen.shape, x), (chosen.size // channels, channels, factors)
    tape.call(kernel("channels.rescale"), chosen, *common, floor, y)

    def backward(dy: Array) -> Array:
        gradients = site.gradients["gain"], site.gradients["b"]
        tape.call(kernel("channels.measure_backward"), chosen, *common, floor, dy, rows, *gradients)
        # A linear layer's backward pass does not read its output, so that can be overwritten.
        dx = x if ends_linear(site.row[: site.index]) else site.workspace.spare(x.shape, dy)
        tape.call(kernel("channels.rescale_backward", pool is not None), x, *common, dy, dx, *routes)
        return dx

    return Stage(1 + relu + (pool is not None), y, backward)


def _covers(pool: MaxPool, x: Array) -> bool:
    size = pool.window.size
    return pool.window.stride == size and x.shape[1] % size[0] == x.shape[2] % size[1] == 0
