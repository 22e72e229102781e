"""The networks whose epochs are timed. Every engine builds its own form from these descriptions."""

from glassnet import nn


def pooled(convolutions, hidden=(), norm=False):
    """Convolutions as (channels, size, padding), each with 2 x 2 max pooling and ReLU; then dense layers."""
    layers = []
    for channels, size, padding in convolutions:
        layers += [nn.Conv(channels, size, padding=padding, bias=not norm), *[nn.BatchNorm()] * norm]
        layers += [nn.MaxPool(), nn.ReLU()]
    layers.append(nn.Flatten())
    for units in hidden:
        layers += [nn.Dense(units), nn.ReLU()]
    return nn.Network(*layers, nn.Dense(10))


def resnet(widths, blocks):
    """He and others' network for CIFAR-10 (2016), with a 1 x 1 shortcut where the size halves."""

    def normalised(channels, size=3, stride=1):
        return nn.Sequential(nn.Conv(channels, size, stride, size // 2, bias=False), nn.BatchNorm())

    layers = [normalised(widths[0]), nn.ReLU()]
    for width in widths:
        for block in range(blocks):
            stride = 2 if block == 0 and width != widths[0] else 1
            change = normalised(width, 3, stride), nn.ReLU(), normalised(width)
            layers += [
                nn.Residual(*change, shortcut=normalised(width, 1, 2) if stride == 2 else None),
                nn.ReLU(),
            ]
    return nn.Network(*layers, nn.GlobalAveragePool(), nn.Dense(10))


GREY, COLOUR = (28, 28, 1), (32, 32, 3)

# Each with the shape of its pictures. The kernels were not tuned to the last three.
NETWORKS = {
    "LeNet-5": (pooled([(6, 5, 2), (16, 5, 0)], [120, 84]), GREY),
    "conv 16-32 + 128": (pooled([(16, 5, 0), (32, 5, 0)], [128]), GREY),
    "batch norm 32-64-128-256": (pooled([(width, 3, 1) for width in (32, 64, 128, 256)], norm=True), COLOUR),
    "ResNet-20": (resnet([16, 32, 64], 3), COLOUR),
    "784-50-50-10": (pooled([], [50, 50]), GREY),
    "784-256-10": (pooled([], [256]), GREY),
    "ResNet-8 of 24-44-72": (resnet([24, 44, 72], 1), (37, 45, 3)),
    "conv 20 (7 x 7), 50 (4 x 4) + 99": (pooled([(20, 7, 0), (50, 4, 0)], [99]), (37, 45, 3)),
    "784-333-77-10": (pooled([], [333, 77]), GREY),
}
