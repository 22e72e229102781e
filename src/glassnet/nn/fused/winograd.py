"""3 x 3 convolution with a quarter of the multiplications: F(4 x 4, 3 x 3) of Lavin and Gray (2016).

For a 6 x 6 block D of input and a filter F, the 4 x 4 block of output is A^T [(G F G^T) * (B^T D B)] A.
The product in the middle is elementwise, so with many channels it is 36 matrix products, one for each
"plane". Every step is linear, and the way back is the same steps transposed.
"""

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import Tape, allocate
from glassnet.nn.activations import ReLU
from glassnet.nn.conv import Conv
from glassnet.nn.fused.geometry import Table, offsets
from glassnet.nn.fused.linear import bias_and_relu_backward
from glassnet.nn.fused.products import multiply, transpose
from glassnet.nn.fused.site import Site, Stage
from glassnet.nn.weights import Array, Shape
from glassnet.nn.windows import Pair

# Polynomials evaluated at 0, 1, -1, 2, -2 and infinity (G, A), and interpolated again (B).
POINTS = np.array([0.0, 1, -1, 2, -2])
A = np.vstack([POINTS[:, None] ** np.arange(4), [0, 0, 0, 1]])
G = np.vstack([POINTS[:, None] ** np.arange(3) / np.array([[4], [-6], [-6], [24], [24]]), [0, 0, 1]])
B = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    float,
).T
PLANES = 36
ONES = 7  # the plane of the point (1, 1), which adds alike to every output: the place for the bias
GAP = 16  # between planes, or all 36 could fall in one set of the cache


def winograd(site: Site, layer: Conv, x: Array) -> Stage | None:
    batch, height, width, outputs = site.shape
    inputs, blocks = x.shape[3], (-(-height // 4), -(-width // 4))
    if (layer.window.size, layer.window.stride) != ((3, 3), (1, 1)) or inputs % 16 or outputs % 16:
        return None
    if height * width < 0.55 * 16 * blocks[0] * blocks[1]:  # Too much of the blocks would hang over the edge.
        return None
    tape, spare, relu = site.tape, site.workspace.spare, site.followed_by(ReLU)
    count = batch * blocks[0] * blocks[1]
    x_places, y_places = _places(x.shape, blocks, 6, layer.window.padding), _places(site.shape, blocks, 4)
    by_input = offsets((count, inputs)), offsets((inputs, 1))
    by_output = offsets((count, outputs)), offsets((outputs, 1))
    filter_shape = (1, 3, 3, inputs * outputs)  # To the transforms, all the filters are one picture.
    filter_places = _places(filter_shape, (1, 1), 3)

    filters = site.kept("planes of W", (PLANES, inputs * outputs + GAP))[:, :-GAP]
    _transform(site.before, G, site.weights["W"].reshape(filter_shape), "from", filter_places, filters)
    x_planes = site.saved("planes of x", (PLANES, count * inputs + GAP), x)[:, :-GAP]
    _transform(tape, B.T, x, "from", x_places, x_planes)
    y_planes = spare((PLANES, count * outputs + GAP), x_planes)[:, :-GAP]
    for plane in range(PLANES):
        bias = site.weights.get("b") if plane == ONES else None
        multiply(tape, x_planes[plane], *by_input, filters[plane], y_planes[plane], bias)
    y = site.saved("y", site.shape, y_planes)
    _transform(tape, A.T, y, "to with ReLU" if relu else "to", y_places, y_planes)

    def backward(dy: Array) -> Array:
        bias_and_relu_backward(site, y, dy, relu)
        dy_planes = spare((PLANES, count * outputs + GAP), dy)[:, :-GAP]
        _transform(tape, A, dy, "from", y_places, dy_planes)

        site.before.zero(dfilters := site.kept("planes of dW", (PLANES, inputs * outputs + GAP)))
        _transform(site.after, G.T, site.gradients["W"].reshape(filter_shape), "to", filter_places, dfilters)
        transposed = site.kept("transposed planes of W", (PLANES, outputs, inputs))
        for plane in range(PLANES):
            multiply(
                tape, x_planes[plane], *by_input[::-1], dy_planes[plane], dfilters[plane, :-GAP], add=True
            )
            if (
                site.wants_dx
            ):  # This plane of x is used up, and still in the cache: its gradient takes its place.
                multiply(tape, dy_planes[plane], *by_output, transposed[plane], x_planes[plane])
        if not site.wants_dx:
            return dy
        transpose(site.before, filters.reshape(PLANES, inputs, outputs), transposed)
        tape.zero(dx := spare(x.shape))
        _transform(tape, B, dx, "onto", x_places, x_planes)
        return dx

    return Stage(1 + relu, y, backward)


def _places(shape: Shape, blocks: Pair, side: int, padding: Pair = (0, 0)) -> Table:
    """The offset in one picture of each pixel of each block, or -1: (blocks, side * side)."""
    _, height, width, channels = shape
    down, across = (
        4 * np.arange(n)[:, None] + np.arange(side) - p for n, p in zip(blocks, padding, strict=True)
    )
    down, across = down[:, None, :, None], across[None, :, None, :]
    inside = (down >= 0) & (down < height) & (across >= 0) & (across < width)
    return np.where(inside, (down * width + across) * channels, -1).astype(np.int32).reshape(-1, side * side)


def _transform(
    tape: Tape, matrix: Array, pictures: Array, direction: str, places: Table, planes: Array
) -> None:
    tape.call(
        kernel("winograd.transform", tuple(map(tuple, matrix.tolist())), direction),
        pictures,
        len(pictures),
        pictures[0].size,
        pictures.shape[3],
        places,
        len(places),
        allocate(16),
        planes,
        planes.strides[0] // 4,
    )
