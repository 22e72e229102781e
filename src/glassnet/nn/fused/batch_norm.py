"""Batch normalisation, with the ReLU and max pooling that follow it."""

from collections.abc import Callable

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import LINE_FLOATS, Argument, allocate_copy, length, shares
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

    def measured(name: str, measure: Callable[[Array], None]) -> tuple[Argument, ...]:
        """Has this thread measure its part. Returns the arguments that give all the group's parts."""
        assert site.learning
        team = site.learning.team
        parts = site.shared(name, (team.threads, (3 * channels // LINE_FLOATS + 2) * LINE_FLOATS))
        measure(parts[team.thread])
        if len(team.group) > 1:
            tape.barrier()
        return parts[team.group.start], len(team.group), parts.shape[1], channels, factors

    if site.learning:
        factors, observed = site.kept("factors", (7, channels)), site.node.observed
        parts = measured(
            "moments", lambda part: tape.call(kernel("channels.measure"), x, rows, channels, part)
        )
        weights, statistics = (gain, site.weights["b"]), (observed["mean"], observed["variance"])
        tape.call(
            kernel("channels.forward_factors"), *parts, *weights, float(layer.epsilon), *statistics, len(x)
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
    for own, share in shares(site.tapes, common[0]):
        source, target = (array.reshape(-1, channels)[share] for array in (chosen, y))
        own.call(kernel("channels.rescale"), source, length(share), channels, factors, floor, target)

    def backward(dy: Array) -> Array:
        gradients = site.gradients["gain"], site.gradients["b"]
        measure = kernel("channels.measure_backward")
        parts = measured(
            "sums", lambda part: tape.call(measure, chosen, *common, floor, dy, part, *gradients)
        )
        tape.call(kernel("channels.backward_factors"), *parts)
        # A linear layer's backward pass does not read its output, so that can be overwritten.
        dx = x if ends_linear(site.row[: site.index]) else site.workspace.spare(x.shape, dy)
        tape.call(kernel("channels.rescale_backward", pool is not None), x, *common, floor, dy, dx, *routes)
        return dx

    return Stage(1 + relu + (pool is not None), y, backward, keeps_dy=True)


def _covers(pool: MaxPool, x: Array) -> bool:
    size = pool.window.size
    return pool.window.stride == size and x.shape[1] % size[0] == x.shape[2] % size[1] == 0
