"""One epoch of one network on each engine: batch 128, Adam, shuffled, the data already in memory.

Each engine is a function from (network name, uint8 pictures, labels) to a function that runs an epoch.
"""

import numpy as np

BATCH, RATE = 128, 1e-3

# Convolutions as (channels, size, padding, batch norm), each with 2 x 2 max pooling and ReLU; hidden units.
NETWORKS = {
    "LeNet-5": ([(6, 5, 2, False), (16, 5, 0, False)], [120, 84]),
    "conv 16-32 + 128": ([(16, 5, 0, False), (32, 5, 0, False)], [128]),
    "batch norm 32-64-128-256": ([(channels, 3, 1, True) for channels in (32, 64, 128, 256)], []),
    "784-50-50-10": ([], [50, 50]),
    "784-256-10": ([], [256]),
}


def glassnet_network(name):
    from glassnet import nn

    convolutions, hidden = NETWORKS[name]
    layers = []
    for channels, size, padding, norm in convolutions:
        layers += [nn.Conv(channels, size, padding=padding, bias=not norm), *[nn.BatchNorm()] * norm]
        layers += [nn.MaxPool(), nn.ReLU()]
    layers.append(nn.Flatten())
    for units in hidden:
        layers += [nn.Dense(units), nn.ReLU()]
    return nn.Network(*layers, nn.Dense(10))


def glassnet_epoch(name, pictures, labels):
    from glassnet.data.preparation import Preparation
    from glassnet.model import Model
    from glassnet.model.decoders import Classes
    from glassnet.training.loop import fit
    from glassnet.training.recipe import Recipe
    from glassnet.training.sources import Examples

    network, shape = glassnet_network(name), pictures.shape[1:]
    layout, preparation = network.layout(shape), Preparation(shape, (33.3,), (78.6,))
    classes = Classes(tuple("0123456789"))
    model = Model(preparation, network, layout.parameters.start("small"), layout.state.start(), classes)
    recipe = Recipe(epochs=1, lr=RATE, beta2=0.999, schedule="constant", batch_size=BATCH, group_size=64)
    return lambda: fit(model, Examples(pictures, labels, BATCH, seed=0), recipe)


def torch_epoch(name, pictures, labels, bfloat16=False, compiled=False):
    import torch
    from torch import nn

    convolutions, hidden = NETWORKS[name]
    layers, inputs = [], pictures.shape[3]
    for channels, size, padding, norm in convolutions:
        layers += [nn.Conv2d(inputs, channels, size, padding=padding, bias=not norm)]
        layers += [*[nn.BatchNorm2d(channels)] * norm, nn.MaxPool2d(2), nn.ReLU(inplace=True)]
        inputs = channels
    layers.append(nn.Flatten())
    for units in hidden:
        layers += [nn.LazyLinear(units), nn.ReLU(inplace=True)]
    network = nn.Sequential(*layers, nn.LazyLinear(10))
    x = ((torch.tensor(pictures).float() - 33.3) / 78.6).permute(0, 3, 1, 2)
    y = torch.tensor(labels).long()
    network(x[:2])
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)

    def cost(x, y):
        with torch.autocast("cpu", enabled=bfloat16):
            return nn.functional.cross_entropy(network(x), y)

    cost = torch.compile(cost, dynamic=False) if compiled else cost

    def epoch():
        for batch in torch.randperm(len(y)).split(BATCH):
            optimiser.zero_grad()
            cost(x[batch].contiguous(memory_format=torch.channels_last), y[batch]).backward()
            optimiser.step()

    return epoch


def jax_epoch(name, pictures, labels):
    import jax
    import jax.numpy as jnp
    import optax

    convolutions, hidden = NETWORKS[name]
    network = glassnet_network(name)
    packing = network.layout(pictures.shape[1:]).parameters
    flat = packing.start("small")
    start = [weights for i in range(len(network.layers)) if (weights := packing.of_layer(flat, i))]

    def cost(parameters, x, y):
        layers = iter(parameters)
        for _, _, padding, norm in convolutions:
            w = next(layers)
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(
                x, w["W"], (1, 1), [(padding,) * 2] * 2, dimension_numbers=layout
            )
            if norm:
                w = next(layers)
                x = jax.nn.standardize(x, axis=(0, 1, 2)) * w["gain"]
            n, rows, columns, channels = x.shape
            x = jax.nn.relu((x + w["b"]).reshape(n, rows // 2, 2, columns // 2, 2, channels).max(axis=(2, 4)))
        x = x.reshape(len(x), -1)
        for index, w in enumerate(layers):
            x = x @ w["W"] + w["b"]
            x = jax.nn.relu(x) if index < len(hidden) else x
        return optax.softmax_cross_entropy_with_integer_labels(x, y).mean()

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
    "PyTorch": torch_epoch,
    "PyTorch bf16": lambda *data: torch_epoch(*data, bfloat16=True),
    "torch.compile": lambda *data: torch_epoch(*data, compiled=True),
    "torch.compile bf16": lambda *data: torch_epoch(*data, bfloat16=True, compiled=True),
    "JAX": jax_epoch,
}
