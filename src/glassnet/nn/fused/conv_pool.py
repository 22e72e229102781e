"""Convolution, max pooling and ReLU in one pass, with a sparse backward pass."""

import math

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.processor import LANES, REGISTERS, tile_rows
from glassnet.kernels.tape import SLACK, allocate, length, shares
from glassnet.nn.conv import Conv
from glassnet.nn.fused import geometry
from glassnet.nn.fused.linear import pad
from glassnet.nn.fused.products import tile_vectors, transpose
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.weights import Array

MANY = 10_000  # rows, to choose a tile by: the real number would make the kernel depend on the width
NEAREST_CACHE = 6000  # floats of input that the backward pass works on at a time


def conv_pool(site: Site, layer: Conv, x: Array) -> Stage | None:
    pool, relu = site.pooling_ahead()
    if pool is None or math.prod(pool.window.size) > tile_rows(1):
        return None
    padded, window = pad(site, layer, x), math.prod(pool.window.size)
    rows = geometry.pooled_corners(padded.shape, layer.window, pool.window)
    depths = geometry.patch(padded.shape, layer.window.size)

    y = site.saved("y", (len(x), *pool.window.positions(site.shape[1:]), layer.channels), padded)
    indices = site.kept("indices", y.shape) if site.learning else 0
    for tape, share in shares(site.tapes, len(rows)):
        tape.call(
            kernel("products.multiply_pooled", tile_vectors(MANY, layer.channels, window), window),
            padded,
            rows[share],
            depths,
            site.weights["W"],
            y.reshape(len(rows), -1)[share],
            length(share),
            len(depths),
            layer.channels,
            site.weights.get("b", allocate(layer.channels)),
            0.0 if relu else NO_FLOOR,
            indices,
        )

    def backward(dy: Array) -> Array:
        dpadded = _through_indices(site, padded, site.kept("indices", y.shape), dy)
        if padded is x or not site.wants_dx:
            return dpadded
        dx = site.workspace.spare(x.shape, dpadded)
        geometry.crop(site.tape, dpadded, dx, layer.window.padding)
        return dx

    return Stage(2 + relu, y, backward)


def _through_indices(site: Site, x: Array, indices: Array, dy: Array) -> Array:
    filter_rows, filter_columns, inputs, channels = site.weights["W"].shape
    run = filter_columns * inputs
    height, vectors, lanes = _filter_tile(filter_rows, run)
    padded_run = -(-run // (vectors * lanes)) * vectors * lanes

    # The kernel wants each filter in one piece, but W has the channels last.
    filters, dfilters = (
        site.kept(name, (channels, filter_rows, padded_run)) for name in ("filters", "dfilters")
    )
    by_row = (filter_rows, run, channels)
    site.before.zero(dfilters)
    transpose(site.after, dfilters[..., :run].swapaxes(0, 1), site.gradients["W"].reshape(by_row))
    dx = dy
    if site.wants_dx:
        transpose(site.before, site.weights["W"].reshape(by_row), filters[..., :run].swapaxes(0, 1))
        dx = site.workspace.spare(x.shape, dy)
        site.tape.zero(dx)

    positions = dy.size // channels
    block = max(32, NEAREST_CACHE * positions // x.size)
    block = min(block, NEAREST_CACHE // (2 * min(channels, 16)))
    site.tape.call(
        kernel("sparse.backward", height, vectors, lanes, site.wants_dx),
        dy,
        indices,
        positions,
        block,
        channels,
        x,
        dx,
        x.shape[2] * inputs,
        filters,
        dfilters,
        site.gradients.get("b", allocate(channels)),
        filter_rows,
        padded_run,
        allocate(block, np.int32),
        allocate(block),
    )
    return dx


def _filter_tile(rows: int, run: int) -> tuple[int, int, int]:
    """The rows, vectors and lanes of the tile that covers a filter with the fewest instructions."""
    lanes = min(LANES, max(4, 1 << (run - 1).bit_length()))
    tiles = [
        (height, vectors, lanes)
        for height in range(1, min(rows, 8) + 1)
        for vectors in range(1, SLACK // lanes + 1)
        if rows % height == 0 and height * vectors <= REGISTERS - 3
    ]
    return min(tiles, key=lambda t: rows // t[0] * -(-run // (t[1] * lanes)) * (t[0] * t[1] + 3))
