"""Dense layers and direct convolution, each with the ReLU that follows it."""

from glassnet.kernels.native import kernel
from glassnet.nn.activations import ReLU
from glassnet.nn.conv import Conv
from glassnet.nn.dense import Dense
from glassnet.nn.fused import geometry
from glassnet.nn.fused.geometry import Table, offsets
from glassnet.nn.fused.products import multiply, transpose
from glassnet.nn.fused.site import NO_FLOOR, Site, Stage
from glassnet.nn.weights import Array


def dense(site: Site, layer: Dense, x: Array) -> Stage:
    batch, inputs = x.shape
    product = _product(site, x, offsets((batch, inputs)), offsets((inputs, 1)))

    def backward(dy: Array) -> Array:
        dy = product.backward(dy)
        if not site.wants_dx:
            return dy
        dx, rows, depths = (
            site.workspace.spare(x.shape, dy),
            offsets((batch, layer.units)),
            offsets((layer.units, 1)),
        )
        multiply(site.tape, dy, rows, depths, _transposed_weights(site), dx)
        return dx

    return product._replace(backward=backward)


def conv(site: Site, layer: Conv, x: Array) -> Stage:
    window, padded = layer.window, pad(site, layer, x)
    product = _product(
        site, padded, geometry.corners(padded.shape, window), geometry.patch(padded.shape, window.size)
    )

    def backward(dy: Array) -> Array:
        dy = product.backward(dy)
        if not site.wants_dx:
            return dy
        # dx is a convolution too: of dy, spread out by the stride and padded, with the filter read backwards.
        (batch, height, width, _), reach = padded.shape, (window.size[0] - 1, window.size[1] - 1)
        spread = site.workspace.spare((batch, height + reach[0], width + reach[1], layer.channels), dy)
        geometry.embed(site.tape, dy, spread, reach, window.stride)
        rows = geometry.grid(spread.shape, (x.shape[1], x.shape[2]), first=window.padding)
        depths = (geometry.taps(spread.shape, window.size)[::-1, None] + offsets((layer.channels, 1))).ravel()
        dx = site.workspace.spare(x.shape, spread)
        multiply(site.tape, spread, rows, depths, _transposed_weights(site), dx)
        return dx

    return product._replace(backward=backward)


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
    multiply(
        site.tape, x, rows, depths, site.weights["W"], y, site.weights.get("b"), 0.0 if relu else NO_FLOOR
    )

    def backward(dy: Array) -> Array:
        bias_and_relu_backward(site, y, dy, relu)
        multiply(site.tape, x, depths, rows, dy, site.gradients["W"], add=True)
        return dy

    return Stage(1 + relu, y, backward)


def _transposed_weights(site: Site) -> Array:
    *_, inputs, outputs = site.weights["W"].shape
    weights = site.weights["W"].reshape(-1, inputs, outputs)
    transposed = site.kept("transposed", (len(weights), outputs, inputs))
    transpose(site.before, weights, transposed)
    return transposed
