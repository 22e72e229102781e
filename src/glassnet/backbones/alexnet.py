"""AlexNet (Krizhevsky, 2014) as torchvision publishes it, cut after the ReLU of its fourth convolution."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from glassnet.backbones.backbone import Tensors
from glassnet.backbones.graph import Graph
from glassnet.backbones.weights import import_torch, read_weights
from glassnet.files import atomic_write, cache_folder

SIZE = 227
TAPS = ("conv4.mean", "conv4.grid")
URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
SHA256 = "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02"

# Each convolution's name, weight shape, stride and padding, and whether pooling follows it.
CONVOLUTIONS = (
    ("features.0", (64, 3, 11, 11), 4, 2, True),
    ("features.3", (192, 64, 5, 5), 1, 2, True),
    ("features.6", (384, 192, 3, 3), 1, 1, False),
    ("features.8", (256, 384, 3, 3), 1, 1, False),
)


def published() -> Path:
    """The part that we use, converted once from the publisher's 244 MB PyTorch file."""
    converted = cache_folder("weights") / "alexnet.safetensors"
    if not converted.exists():
        from glassnet.data.downloading import download

        import_torch()  # before a long download, not after it
        way_out = "Check the network, or give --weights with a copy of the file."
        original = download([URL], f"sha256:{SHA256}", converted.with_suffix(".pth"), way_out)
        with atomic_write(converted) as file:
            file.write(safetensors.numpy.save(convert(read_weights(original))))
        original.unlink()
    return converted


def convert(weights: Tensors) -> dict[str, NDArray[Any]]:
    return {
        f"{name}.{part}": np.ascontiguousarray(weights[f"{name}.{part}"], np.float32).reshape(part_shape)
        for name, shape, *_ in CONVOLUTIONS
        for part, part_shape in (("weight", shape), ("bias", shape[:1]))
    }


def width(tap: str, size: int) -> int:
    side = (((size - 7) // 4 + 1 - 1) // 2 - 1) // 2
    return {"conv4.mean": 256, "conv4.grid": 256 * side * side}[tap]


def build(graph: Graph, x: str, tensors: Tensors, size: int, taps: tuple[str, ...]) -> list[str]:
    for name, _, stride, padding, is_pooled in CONVOLUTIONS:
        weights = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        x = graph.op("Relu", graph.op("Conv", x, *weights, strides=[stride] * 2, pads=[padding] * 4))
        if is_pooled:
            x = graph.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2])
    return [x if tap == "conv4.grid" else graph.op("GlobalAveragePool", x) for tap in taps]
