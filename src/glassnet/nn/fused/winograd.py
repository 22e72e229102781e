"""Convolution with a fraction of the multiplications (Winograd; Lavin and Gray, 2016).

A 4 x 4 block of output is A^T [(G F G^T) * (B^T D B)] A, for a filter F and the block D of input under it.
That takes 36 multiplications instead of 144 for a 3 x 3 filter, and 64 instead of 400 for 5 x 5. The product
in the middle is elementwise, so with many channels each element, or "plane", is one matrix product. Every
step is linear, and the way back is the same steps transposed.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.processor import LANES
from glassnet.kernels.tape import LINE_FLOATS, Tape, allocate
from glassnet.nn.activations import ReLU
from glassnet.nn.conv import Conv
from glassnet.nn.fused.geometry import Table, offsets
from glassnet.nn.fused.linear import bias_and_relu_backward
from glassnet.nn.fused.products import multiply, transpose
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.weights import Array, Shape
from glassnet.nn.windows import Pair

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # More than these would cost too much of float32's precision.
CACHED = 100_000  # floats of planes that are made and used up at a time


class Transforms(NamedTuple):
    """Along one axis, with a row for each plane."""

    a: Array  # (planes, outputs)
    g: Array  # (planes, taps)
    bt: Array  # (planes, inputs)


@functools.cache
def _transforms(taps: int) -> Transforms:
    """Convolving is multiplying polynomials: evaluate at some points and infinity, multiply, interpolate."""
    if taps == 1:
        return Transforms(*[np.ones((1, 1))] * 3)
    points = np.array(POINTS[: taps + 2], float)
    a, g = (np.vstack([points[:, None] ** np.arange(n), np.eye(n)[-1]]) for n in (4, taps))
    others = [np.delete(points, i) for i in range(len(points))]
    g[:-1] /= np.prod(points[:, None] - others, axis=1)[:, None]
    return Transforms(
        a, g, np.array([*(np.append(0, np.poly(roots)) for roots in others), np.poly(points)])[:, ::-1]
    )


def pays(layer: Conv, inputs: int, output: Shape, pooled: bool) -> bool:
    """Whether this is faster than the direct way. It depends on one picture's shape, never on the batch."""
    size = layer.window.size
    if layer.window.stride != (1, 1) or size == (1, 1) or not set(size) <= {1, 3, 5}:
        return False
    a = [_transforms(taps).a.shape for taps in size]
    planes = math.prod(
        planes * -(-length // side) for (planes, side), length in zip(a, output[:2], strict=True)
    )
    # In multiplications for each output channel. Transforming a value costs as much as about 16 of them.
    direct = output[0] * output[1] * math.prod(size) * inputs * (0.7 if pooled else 1)
    return planes * (inputs + 16 + 16 * max(inputs, LANES) / layer.channels) < direct


def winograd(site: Site, layer: Conv, x: Array) -> Stage | None:
    inputs, outputs = x.shape[3], layer.channels
    if not pays(layer, inputs, site.shape[1:], pooled=site.pooling_ahead()[0] is not None):
        return None
    tape, relu, weights = site.tape, site.followed_by(ReLU), site.weights["W"]
    a, g, bt = zip(*map(_transforms, layer.window.size), strict=True)
    planes, step = len(a[0]) * len(a[1]), (a[0].shape[1], a[1].shape[1])
    blocks = -(-site.shape[1] // step[0]), -(-site.shape[2] // step[1])
    x_places = _places(x.shape, blocks, step, (len(a[0]), len(a[1])), layer.window.padding)
    y_places = _places(site.shape, blocks, step, step)
    as_picture = (
        1,
        *layer.window.size,
        inputs * outputs,
    )  # To the transforms, all the filters are one picture.
    filter_places = _places(as_picture, (1, 1), step, layer.window.size)

    # A few pictures at a time, so that their planes stay in the cache; unless the filters' planes do not fit.
    room = CACHED if planes * inputs * outputs < CACHED else 4 * planes * inputs * outputs
    few = min(len(x), max(1, room // (planes * len(x_places) * (inputs + outputs))))
    parts = [slice(first, first + few) for first in range(0, len(x), few)]

    def plane_shape(rows: int, columns: int) -> Shape:
        lines = (rows * columns // LINE_FLOATS + 2) | 1  # Odd, so they spread over the cache's sets.
        return planes, LINE_FLOATS * lines

    def matrix(part: slice, columns: int) -> tuple[Table, Table]:
        return offsets((len(x[part]) * len(x_places), columns)), offsets((columns, 1))

    x_shape, y_shape = (plane_shape(few * len(x_places), channels) for channels in (inputs, outputs))
    filters = site.kept("planes of W", plane_shape(inputs, outputs))
    _transform(site.before, g, weights.reshape(as_picture), "from", filter_places, filters)
    y = site.saved("y", site.shape, x)
    x_planes = site.workspace.array("planes of x", x_shape)
    y_planes = site.workspace.array("planes of y", y_shape)
    for part in parts:
        _transform(tape, bt, x[part], "from", x_places, x_planes)
        multiply(tape, x_planes, *matrix(part, inputs), filters, y_planes, stacked=outputs)
        _transform(
            tape, a, y[part], "to", y_places, y_planes, site.weights.get("b"), 0.0 if relu else NO_FLOOR
        )

    def backward(dy: Array) -> Array:
        bias_and_relu_backward(site, y, dy, relu)
        site.before.zero(dfilters := site.kept("planes of dW", filters.shape))
        _transform(site.after, g, site.gradients["W"].reshape(as_picture), "to", filter_places, dfilters)
        dx = site.workspace.spare(x.shape, dy)
        flipped, flipped_planes = (
            site.kept("W^T", (weights[..., 0, 0].size, outputs, inputs)),
            site.kept("planes of W^T", filters.shape),
        )
        if site.wants_dx:
            transpose(site.before, weights.reshape(-1, inputs, outputs), flipped)
            _transform(site.before, g, flipped.reshape(as_picture), "from", filter_places, flipped_planes)
        for part in parts:
            _transform(tape, bt, x[part], "from", x_places, x_planes)  # Quicker than keeping them.
            _transform(tape, a, dy[part], "from", y_places, y_planes)
            multiply(
                tape, x_planes, *matrix(part, inputs)[::-1], y_planes, dfilters, add=True, stacked=outputs
            )
            if site.wants_dx:
                multiply(tape, y_planes, *matrix(part, outputs), flipped_planes, x_planes, stacked=inputs)
                tape.zero(dx[part])
                _transform(tape, bt, dx[part], "onto", x_places, x_planes)
        return dx

    return Stage(1 + relu, y, backward)


def _places(shape: Shape, blocks: Pair, step: Pair, size: Pair, padding: Pair = (0, 0)) -> Table:
    """The offset in one picture of each pixel of each block, or -1 outside it: (blocks, pixels)."""
    _, height, width, channels = shape
    down, across = (step[i] * np.arange(blocks[i])[:, None] + np.arange(size[i]) - padding[i] for i in (0, 1))
    down, across = down[:, None, :, None], across[None, :, None, :]
    inside = (down >= 0) & (down < height) & (across >= 0) & (across < width)
    return (
        np.where(inside, (down * width + across) * channels, -1).astype(np.int32).reshape(-1, math.prod(size))
    )


def _transform(
    tape: Tape,
    matrices: tuple[Array, ...],
    pictures: Array,
    direction: str,
    places: Table,
    planes: Array,
    bias: Array | None = None,
    floor: float = NO_FLOOR,
) -> None:
    """The matrices take pictures to planes. The other way, they are transposed."""
    channels = pictures.shape[3]
    down, across = (tuple(map(tuple, (m if direction == "from" else m.T).tolist())) for m in matrices)
    lanes = min(LANES, 8) if channels <= 8 else LANES
    tape.call(
        kernel(
            "winograd.transform", down, across, direction, lanes, direction != "from" and channels % lanes > 0
        ),
        pictures,
        len(pictures),
        pictures[0].size,
        channels,
        places,
        len(places),
        allocate(LANES),
        planes,
        planes.shape[1],
        allocate(channels) if bias is None else bias,
        floor,
    )
