"""Dense layers and direct convolution, each with the ReLU that follows it."""

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import EachStep, in_parts, shares
from glassnet.nn.activations import ReLU
from glassnet.nn.conv import Conv
from glassnet.nn.dense import Dense
from glassnet.nn.fused import geometry
from glassnet.nn.fused.geometry import Table, offsets
from glassnet.nn.fused.products import ROWS, multiply, transpose, whole_tiles
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.weights import Array
from glassnet.nn.windows import Window

CACHED = 50_000  # floats of patches that are made and used up at a time


def dense(site: Site, layer: Dense, x: Array) -> Stage:
    batch, inputs = x.shape
    product = _product(site, x, offsets((batch, inputs)), offsets((inputs, 1)))

    def backward(dy: Array) -> Array:
        dy = product.backward(dy)
        return _dense_backward(site, x, dy) if site.wants_dx else dy

    return product._replace(backward=backward)


def conv(site: Site, layer: Conv, x: Array) -> Stage:
    window, padded = layer.window, pad(site, layer, x)
    product = _product(
        site, padded, geometry.corners(padded.shape, window), geometry.patch(padded.shape, window.size)
    )

    def backward(dy: Array, onto: Array | None = None) -> Array:
        dy = product.backward(dy)
        if not site.wants_dx:
            return dy
        if window == Window((1, 1), (1, 1)) and onto is None:
            return _dense_backward(site, x, dy)
        return _patches_backward(site, window, dy, site.dx(x, dy, onto))

    return product._replace(backward=backward, backward_onto=backward)


def pad(site: Site, layer: Conv, x: Array) -> Array:
    if layer.window.padding == (0, 0):
        return x
    padded = site.saved("padded", (len(x), *layer.window.padded(x.shape[1:]), x.shape[3]), x)
    geometry.embed(site.tape, x, padded, layer.window.padding)
    return padded


def bias_and_relu_backward(site: Site, y: Array, dy: Array, relu: bool) -> None:
    if relu:
        site.tape.call(kernel("elementwise.activate_backward", "ReLU"), y, dy, y.size)
    if "b" in site.gradients:
        site.tape.call(
            kernel("channels.add_sums"), dy, dy.size // dy.shape[-1], dy.shape[-1], site.gradients["b"]
        )


def _product(site: Site, x: Array, rows: Table, depths: Table) -> Stage:
    """y = X W + b. The backward pass takes care of the weights, and returns the gradient before the ReLU."""
    relu, y = site.followed_by(ReLU), site.saved("y", site.shape, x)
    weights, bias, floor = site.weights["W"], site.weights.get("b"), 0.0 if relu else NO_FLOOR
    for tape, share in shares(site.tapes, len(rows), ROWS):
        multiply(tape, x, rows[share], depths, weights, y.reshape(len(rows), -1)[share], bias, floor)

    def backward(dy: Array) -> Array:
        bias_and_relu_backward(site, y, dy, relu)
        multiply(site.tape, x, depths, rows, dy, site.gradients["W"], add=True)
        return dy

    return Stage(1 + relu, y, backward)


def _dense_backward(site: Site, x: Array, dy: Array) -> Array:
    dx, outputs = site.workspace.spare(x.shape, dy), dy.shape[-1]
    rows, depths = offsets((dy.size // outputs, outputs)), offsets((outputs, 1))
    multiply(site.tape, dy, rows, depths, _transposed_weights(site), dx)
    return dx


def _patches_backward(site: Site, window: Window, dy: Array, dx: Array) -> Array:
    """Each position's patch gets dy W^T, as in a dense layer, and patches add up where they overlap."""
    outputs, size, places = dy.shape[-1], len(_matrix(site)), geometry.met(dx.shape, window)
    weights, depths = _transposed_weights(site), offsets((outputs, 1))
    for tape, part, count in in_parts(site.tape, slice(0, len(places)), whole_tiles(CACHED // size)):
        own_dy, own_places = (
            EachStep(rows[part.first :: count]) for rows in (dy.reshape(-1, outputs), places)
        )
        patches = site.workspace.array("patches", (count, size))
        multiply(tape, own_dy, offsets((count, outputs)), depths, weights, patches)
        tape.call(kernel("moving.add_pixels"), patches, dx, own_places, places[:count].size, dx.shape[3])
    return dx


def _matrix(site: Site) -> Array:
    return site.weights["W"].reshape(-1, site.weights["W"].shape[-1])


def _transposed_weights(site: Site) -> Array:
    transposed = site.kept("transposed", _matrix(site).T.shape)
    transpose(site.before, _matrix(site)[None], transposed[None])
    return transposed
