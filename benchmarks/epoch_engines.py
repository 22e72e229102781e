"""One epoch of one network on each engine: batch 128, Adam, shuffled, the data already in memory.

Each engine is a function from (network, uint8 pictures, labels) to a function that runs an epoch.
"""

import numpy as np

from glassnet import nn
from glassnet.nn.containers import of_part

BATCH, RATE = 128, 1e-3


def glassnet_epoch(network, pictures, labels, precision="float32"):
    from glassnet.data.preparation import Preparation
    from glassnet.model import Model
    from glassnet.model.decoders import Classes
    from glassnet.training.loop import fit
    from glassnet.training.recipe import Recipe
    from glassnet.training.sources import Examples

    shape = pictures.shape[1:]
    layout, preparation = network.layout(shape), Preparation(shape, (33.3,), (78.6,))
    classes = Classes(tuple("0123456789"))
    model = Model(preparation, network, layout.parameters.start("small"), layout.state.start(), classes)
    recipe = Recipe(
        epochs=1,
        lr=RATE,
        beta2=0.999,
        schedule="constant",
        batch_size=BATCH,
        group_size=64,
        precision=precision,
    )
    return lambda: fit(model, Examples(pictures, labels, BATCH, seed=0), recipe)


def torch_module(layer):
    """As PyTorch's users write it, from its own modules."""
    import torch

    class Residual(torch.nn.ModuleList):
        def forward(self, x):
            return self[0](x).add_(self[1](x))

    match layer:
        case nn.Sequential(layers):
            return torch.nn.Sequential(*map(torch_module, layers))
        case nn.Residual(layers, shortcut):
            return Residual([torch_module(nn.Sequential(*layers)), torch_module(shortcut)])
        case nn.Conv(channels, size, stride, padding, bias):
            return torch.nn.LazyConv2d(channels, size, stride, padding, bias=bias)
        case nn.Dense(units):
            return torch.nn.LazyLinear(units)
    return {
        nn.BatchNorm: torch.nn.LazyBatchNorm2d(),
        nn.MaxPool: torch.nn.MaxPool2d(2),
        nn.GlobalAveragePool: torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()),
        nn.ReLU: torch.nn.ReLU(inplace=True),
        nn.Flatten: torch.nn.Flatten(),
    }[type(layer)]


def torch_epoch(network, pictures, labels, bfloat16=False, compiled=False):
    import torch

    network = torch_module(nn.Sequential(*network.layers))
    x = ((torch.tensor(pictures).float() - 33.3) / 78.6).permute(0, 3, 1, 2)
    y = torch.tensor(labels).long()
    network(x[:2])
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)

    def cost(x, y):
        with torch.autocast("cpu", enabled=bfloat16):
            return torch.nn.functional.cross_entropy(network(x), y)

    cost = torch.compile(cost, dynamic=False) if compiled else cost

    def epoch():
        for batch in torch.randperm(len(y)).split(BATCH):
            optimiser.zero_grad()
            cost(x[batch].contiguous(memory_format=torch.channels_last), y[batch]).backward()
            optimiser.step()

    return epoch


def jax_forward(layer, w, x):
    import jax

    def through(indices, x):
        for index in indices:
            x = jax_forward(layer.parts[index], of_part(w, index), x)
        return x

    match layer:
        case nn.Sequential(layers):
            return through(range(len(layers)), x)
        case nn.Residual(layers):
            return through(range(len(layers)), x) + through([len(layers)], x)
        case nn.Conv(stride=stride, padding=padding):
            options = (stride, stride), [(padding, padding)] * 2
            y = jax.lax.conv_general_dilated(x, w["W"], *options, dimension_numbers=("NHWC", "HWIO", "NHWC"))
            return y + w["b"] if "b" in w else y
        case nn.Dense():
            return x @ w["W"] + w["b"]
        case nn.BatchNorm():
            return jax.nn.standardize(x, axis=(0, 1, 2)) * w["gain"] + w["b"]
        case nn.MaxPool():
            n, rows, columns, channels = x.shape[0], x.shape[1] // 2, x.shape[2] // 2, x.shape[3]
            return x[:, : 2 * rows, : 2 * columns].reshape(n, rows, 2, columns, 2, channels).max(axis=(2, 4))
        case nn.GlobalAveragePool():
            return x.mean(axis=(1, 2))
        case nn.ReLU():
            return jax.nn.relu(x)
        case nn.Flatten():
            return x.reshape(len(x), -1)
    raise NotImplementedError(layer)


def jax_epoch(network, pictures, labels):
    import jax
    import jax.numpy as jnp
    import optax

    packing = network.layout(pictures.shape[1:]).parameters
    start, convolutions = packing.named(packing.start("small")), nn.Conv in map(type, network.walk())

    def cost(parameters, x, y):
        logits = jax_forward(nn.Sequential(*network.layers), parameters, x)
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    adam = optax.adam(RATE)

    def step(carry, batch, x, y):
        updates, moments = adam.update(jax.grad(cost)(carry[0], x[batch], y[batch]), carry[1])
        return optax.apply_updates(carry[0], updates), moments

    @jax.jit
    def scan(carry, order, x, y):
        return jax.lax.scan(lambda carry, batch: (step(carry, batch, x, y), None), carry, order)[0]

    x, y, jitted_step = (jnp.array(pictures, jnp.float32) - 33.3) / 78.6, jnp.array(labels), jax.jit(step)
    order = np.random.default_rng(0).permutation(len(y))[: len(y) // BATCH * BATCH].reshape(-1, BATCH)

    def epoch():
        carry = start, adam.init(start)
        if convolutions:  # XLA's convolutions are slower inside a scan.
            for batch in order:
                carry = jitted_step(carry, batch, x, y)
        else:
            carry = scan(carry, order, x, y)
        jax.block_until_ready(carry)

    return epoch


ENGINES = {
    "glassnet": glassnet_epoch,
    "glassnet bf16": lambda *data: glassnet_epoch(*data, precision="bfloat16"),
    "PyTorch": torch_epoch,
    "PyTorch bf16": lambda *data: torch_epoch(*data, bfloat16=True),
    "torch.compile": lambda *data: torch_epoch(*data, compiled=True),
    "torch.compile bf16": lambda *data: torch_epoch(*data, bfloat16=True, compiled=True),
    "JAX": jax_epoch,
}
