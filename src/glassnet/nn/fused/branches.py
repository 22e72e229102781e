"""Layers whose input goes several ways. Each branch is a row, planned like the network's own."""

from collections.abc import Callable

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import LINE_FLOATS, length, shares
from glassnet.nn.activations import ReLU
from glassnet.nn.fused import geometry
from glassnet.nn.fused.rows import Row
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.fused.winograd import Piece, winograd_of_pieces
from glassnet.nn.layer import Layer
from glassnet.nn.upsample import Upsample
from glassnet.nn.weights import Array
from glassnet.nn.windows import pair

type Planner = Callable[[Site, Row, Array], Stage]


def residual(plan: Planner, site: Site, layer: Layer, x: Array) -> Stage:
    workspace, relu = site.workspace, site.followed_by(ReLU)
    with workspace.holding(x):
        change = plan(site, site.node.branches[0], x)
    with workspace.holding(change.y):
        skipped = plan(site, site.node.branches[1], x)
    y = site.saved("y", change.y.shape)  # When answering, it may take either branch's place.
    for tape, share in shares(site.tapes, y.size, LINE_FLOATS):
        arrays = (array.ravel()[share] for array in (change.y, skipped.y, y))
        tape.call(kernel("elementwise.add_up"), *arrays, length(share), 0.0 if relu else NO_FLOOR)

    def backward(dy: Array) -> Array:
        if relu:
            site.tape.call(kernel("elementwise.activate_backward", "ReLU"), y, dy, y.size)
        dchange = dy
        if not (change.keeps_dy and (skipped.keeps_dy or not skipped.layers)):
            site.tape.copy(dy, dchange := workspace.spare(dy.shape, dy), dy.nbytes)
        with workspace.holding(dchange):
            dx = skipped.backward(dy)
        return _backward_onto(site, change, dchange, dx)

    return Stage(1 + relu, y, backward)


def concat(plan: Planner, site: Site, layer: Layer, x: Array) -> Stage:
    """A branch's last `Upsample` happens in the joining."""
    workspace, stages, pieces = site.workspace, [], list[Piece]()
    for row in site.node.branches:
        factor, first = (1, 1), pieces[-1].channels.stop if pieces else 0
        if row and type(last := row[-1].layer) is Upsample:
            row, factor = row[:-1], pair(last.factor)
        with workspace.holding(x, *(piece.values for piece in pieces)):
            stages.append(stage := plan(site, row, x))
        pieces.append(Piece(stage.y, factor, slice(first, first + stage.y.shape[-1])))
    if convolved := winograd_of_pieces(site, pieces):
        return convolved
    y = site.saved("y", site.shape, *(piece.values for piece in pieces))
    for values, factor, channels in pieces:
        geometry.spread(site.tapes, values, y[..., channels], factor)

    def backward(dy: Array) -> Array:
        dxs: list[Array] = []
        for stage, (values, factor, channels) in zip(stages, pieces, strict=True):
            with workspace.holding(dy, *dxs):
                geometry.collect(site.tape, share := workspace.spare(values.shape), dy[..., channels], factor)
                dxs = [_backward_onto(site, stage, share, dxs[0]) if dxs else stage.backward(share)]
        return dxs[0]

    return Stage(1, y, backward)


def _backward_onto(site: Site, branch: Stage, dy: Array, dx: Array) -> Array:
    """Adds a branch's dx to that of the others."""
    with site.workspace.holding(dx):
        if branch.backward_onto:
            return branch.backward_onto(dy, dx)
        more = branch.backward(dy)
    if site.wants_dx:
        site.tape.call(kernel("elementwise.add_up"), dx, more, dx, dx.size, NO_FLOOR)
    return dx
