"""Convolution with a fraction of the multiplications (Winograd; Lavin and Gray, 2016).

A 4 x 4 block of output is A^T [(G F G^T) * (B^T D B)] A, for a filter F and the block D of input under it.
That takes 36 multiplications instead of 144 for a 3 x 3 filter, and 64 instead of 400 for 5 x 5. The product
in the middle is elementwise, so with many channels each element, or "plane", is one matrix product. Every
step is linear, and the backward pass is the same steps transposed.
"""

import copy
import functools
import math
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from glassnet.kernels.native import kernel
from glassnet.kernels.processor import LANES
from glassnet.kernels.tape import LINE_FLOATS, Argument, Counting, Tape, allocate, in_parts, shares
from glassnet.nn.activations import ReLU
from glassnet.nn.conv import Conv
from glassnet.nn.fused.geometry import offsets
from glassnet.nn.fused.linear import bias_and_relu_backward
from glassnet.nn.fused.products import ROWS, multiply, transpose, whole_tiles, zeros
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.weights import Array, Shape
from glassnet.nn.windows import Pair

# For each size of filter. Around 1 and in near-reciprocal pairs, they magnify rounding errors least.
POINTS = {3: (0, 0.625, -0.625, 1.5, -1.5), 5: (0, 1, -1, 2, -2, 0.5, -0.5)}
OUTSIDE = -(2**60)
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
    points = np.array(POINTS[taps], float)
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


class Piece(NamedTuple):
    """Some channels of a batch, before each pixel is repeated `factor` times."""

    values: Array
    factor: Pair
    channels: slice


def winograd(site: Site, layer: Conv, x: Array) -> Stage | None:
    return _convolve(site, layer, [Piece(x, (1, 1), slice(0, x.shape[3]))])


def winograd_of_pieces(site: Site, pieces: list[Piece]) -> Stage | None:
    """A `Concat` and the convolution after it, without ever making the joined batch, a U-Net's largest."""
    if site.learning or not site.followed_by(Conv) or any(piece.channels.stop % LANES for piece in pieces):
        return None
    layer = cast(Conv, site.row[site.index + 1].layer)
    stage = _convolve(copy.replace(site, index=site.index + 1, inputs=site.shape), layer, pieces)
    return stage and stage._replace(layers=1 + stage.layers)


def _convolve(site: Site, layer: Conv, pieces: list[Piece]) -> Stage | None:
    inputs, outputs, size = site.inputs[3], layer.channels, layer.window.size
    if not pays(layer, inputs, site.shape[1:], pooled=site.pooling_ahead()[0] is not None):
        return None
    relu, weights, workspace = site.followed_by(ReLU), site.weights["W"], site.workspace
    a, g, bt = zip(*map(_transforms, size), strict=True)
    planes, step = len(a[0]) * len(a[1]), (a[0].shape[1], a[1].shape[1])
    grid = -(-site.shape[1] // step[0]), -(-site.shape[2] // step[1])
    piece_blocks = [
        _Blocks.of_pictures(p.values.shape, grid, step, bt, layer.window.padding, p.factor) for p in pieces
    ]
    y_blocks = _Blocks.of_pictures(site.shape, grid, step, a)

    # Rounded to bfloat16, a 3 x 3 filter's results are off by 1%, but a 5 x 5 one's would be by 4%.
    bfloat16 = bool(site.learning and site.learning.bfloat16)
    bfloat16 = bfloat16 and max(size) == 3 and inputs % LANES == outputs % LANES == 0
    by_channel, by_block, pack = ("channels", "blocks", 2) if bfloat16 else ("floats", "floats", 1)

    # A few blocks at a time, so that their planes stay in the cache; unless the filters' planes do not fit.
    floats = CACHED if planes * inputs * outputs < CACHED else 4 * planes * inputs * outputs
    blocks = site.shape[0] * grid[0] * grid[1]
    each_threads = whole_tiles(-(-blocks // len(site.tapes)) + ROWS - 1)
    few = min(blocks, each_threads, whole_tiles(floats // (planes * (inputs + outputs))))

    def scratch(tape: Tape) -> tuple[Array, Array]:
        """A thread's planes of x and of y. The latter may also hold two halves, of pairs."""
        thread = site.tapes.index(tape)
        return (
            workspace.array(("planes of x", thread), plane_shape(few, inputs)),
            workspace.array(("planes of y", thread), plane_shape(few + 1, outputs)),
        )

    def plane_shape(rows: int, columns: int) -> Shape:
        lines = (rows * columns // LINE_FLOATS + 2) | 1  # Odd, so they spread over the cache's sets.
        return planes, LINE_FLOATS * lines

    def filter_planes(name: str, filters: Array) -> Array:
        depth, columns = filters.shape[-2:]
        is_due = site.learning or not site.has_kept(name)  # Otherwise the filters never change.
        result = site.kept(name, plane_shape(depth // pack, columns))
        if is_due:
            _Blocks.of_filters(depth, columns, g).read(site.before, filters, 0, depth, {by_block: result})
        return result

    def apply(
        tape: Tape, source: Array, count: int, filters: Array, depth: int, target: Array, n: int
    ) -> None:
        rows, depths = offsets((count, depth // pack)), offsets((depth // pack, 1))
        multiply(tape, source, rows, depths, filters, target, stacked=n, bfloat16=bfloat16)

    filters, floor = filter_planes("planes of W", weights), 0.0 if relu else NO_FLOOR
    y = site.saved("y", site.shape, *(piece.values for piece in pieces))
    for outer, share in shares(site.tapes, blocks, few):
        x_planes, y_planes = scratch(outer)
        for tape, first, count in in_parts(outer, share, few):
            for (values, _, channels), x_blocks in zip(pieces, piece_blocks, strict=True):
                x_blocks.read(tape, values, first, count, {by_channel: x_planes[:, channels.start :]}, inputs)
            apply(tape, x_planes, count, filters, inputs, y_planes, outputs)
            y_blocks.write(tape, y, first, count, y_planes, site.weights.get("b"), floor)

    def backward(dy: Array, onto: Array | None = None) -> Array:
        ((x, _, _),), (x_blocks,) = pieces, piece_blocks
        x_planes, y_planes = scratch(site.tape)
        bias_and_relu_backward(site, y, dy, relu)
        site.before.zero(dfilters := site.kept("planes of dW", plane_shape(inputs, outputs)))
        _Blocks.of_filters(inputs, outputs, g).write(site.after, site.gradients["W"], 0, inputs, dfilters)
        dx, dy_planes = site.dx(x, dy, onto), {by_block: y_planes}
        if site.wants_dx:
            flipped = site.kept("W^T", (math.prod(size), outputs, inputs))
            transpose(site.before, weights.reshape(-1, inputs, outputs), flipped)
            flipped_planes = filter_planes("planes of W^T", flipped)
            dy_planes.setdefault(by_channel, y_planes[:, y_planes.shape[1] // 2 // LANES * LANES :])
        for tape, first, count in in_parts(site.tape, slice(0, blocks), few):
            x_blocks.read(tape, x, first, count, {by_block: x_planes})  # Quicker than keeping them.
            y_blocks.read(tape, dy, first, count, dy_planes)
            rows, depths = offsets((inputs, 1)), offsets((-(-count // pack), inputs))
            multiply(
                tape, x_planes, rows, depths, y_planes, dfilters, add=True, stacked=outputs, bfloat16=bfloat16
            )
            if site.wants_dx:
                apply(tape, dy_planes[by_channel], count, flipped_planes, outputs, x_planes, inputs)
                x_blocks.write(tape, dx, first, count, x_planes, adds=True)
        return dx

    return Stage(1 + relu, y, backward, backward_onto=backward)


class _Blocks(NamedTuple):
    """Where blocks' pixels lie, as the kernels take it, and the matrices that take blocks to planes."""

    channels: int
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    ahead: int
    matrices: tuple[Array, ...]

    @classmethod
    def of_pictures(
        cls,
        shape: Shape,
        grid: Pair,
        step: Pair,
        matrices: tuple[Array, ...],
        padding: Pair = (0, 0),
        factor: Pair = (1, 1),
    ) -> _Blocks:
        def along(axis: int, stride: int) -> NDArray[np.int64]:
            places = (
                step[axis] * np.arange(grid[axis])[:, None]
                + np.arange(matrices[axis].shape[1])
                - padding[axis]
            )
            places //= factor[axis]
            return np.where((places >= 0) & (places < shape[1 + axis]), places * stride, OUTSIDE)

        batch, height, width, channels = shape
        rows = np.arange(batch)[:, None, None] * (height * width * channels) + along(0, width * channels)
        return cls(channels, rows, along(1, channels), step[0] // factor[0] * width * channels, matrices)

    @classmethod
    def of_filters(cls, inputs: int, outputs: int, matrices: tuple[Array, ...]) -> _Blocks:
        """The filters from each input channel are one block."""
        height, width = (matrix.shape[1] for matrix in matrices)
        columns = (np.arange(inputs)[:, None] + inputs * np.arange(width)) * outputs
        return cls(outputs, np.arange(height) * (width * inputs * outputs), columns, 2 * outputs, matrices)

    def read(
        self,
        tape: Tape,
        pictures: Array,
        first: int | Counting,
        count: int,
        planes: dict[str, Array],
        width: int = 0,
    ) -> None:
        """Fills `planes`, which go by their format, and may have a `width` of more channels than these."""
        down, across = (_constant(matrix) for matrix in self.matrices)
        address, targets = (
            kernel("winograd.to_planes", down, across, self._lanes, tuple(planes)),
            [*planes.values()],
        )
        tape.call(
            address,
            *self._arguments(pictures, first, count, targets[0], targets[-1]),
            width or self.channels,
            pictures,
            NO_FLOOR,
        )

    def write(
        self,
        tape: Tape,
        pictures: Array,
        first: int | Counting,
        count: int,
        planes: Array,
        bias: Array | None = None,
        floor: float = NO_FLOOR,
        adds: bool = False,
    ) -> None:
        down, across = (_constant(matrix.T) for matrix in self.matrices)
        address = kernel(
            "winograd.to_pictures", down, across, self._lanes, adds, self.channels % self._lanes > 0
        )
        bias = zeros(self.channels) if bias is None else bias
        tape.call(
            address, *self._arguments(pictures, first, count, planes, planes), self.channels, bias, floor
        )

    @property
    def _lanes(self) -> int:
        return min(LANES, 8) if self.channels <= 8 else LANES

    def _arguments(
        self, pictures: Array, first: int | Counting, count: int, *planes: Array
    ) -> tuple[Argument, ...]:
        tables, stride = (self.rows, self.columns, len(self.columns)), planes[0].strides[0] // 4
        return pictures, self.channels, *tables, first, count, allocate(LANES), self.ahead, *planes, stride


def _constant(matrix: Array) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix.tolist()))
