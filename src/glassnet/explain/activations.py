"""What each layer makes of one input."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet import nn
from glassnet.explain.tiles import folded
from glassnet.model import Model
from glassnet.nn import Array
from glassnet.nn.tracing import Visit, traced
from glassnet.training.health import layer_name

if TYPE_CHECKING:
    from glassnet.backbones import Backbone

_ACTIVATIONS = nn.ReLU | nn.GELU | nn.Sigmoid | nn.Tanh
_BACKBONE_STAGES, _MOST_ACTIVATIONS = 4, 8


def layer_outputs(model: Model, network_input: NDArray[Any]) -> dict[str, Array]:
    """Each layer's output for one input of the network: (height, width, channels), or (units,)."""
    visits: list[Visit] = []
    network = traced(model.network, visits.append)
    network.forward(model.normalised(network_input[None]), model.parameters, model.state)
    return {layer_name(visit.name, visit.layer): visit.y[0] for visit in visits}


def stages(model: Model, outputs: dict[str, Array]) -> dict[str, Array]:
    """The telling ones among `layer_outputs`: some activations, any layer of the user's, and the last."""
    leaves = {
        layer_name(name, layer): layer for name, layer, _ in model.network.leaves(model.layout.shapes[0])
    }
    activations = [name for name, layer in leaves.items() if isinstance(layer, _ACTIVATIONS)]
    kept = {*activations[::-1][:: len(activations) // _MOST_ACTIVATIONS + 1], [*outputs][-1]}
    kept |= {name for name, layer in leaves.items() if type(layer) not in nn.LAYERS}
    return {name: output for name, output in outputs.items() if name in kept}


def backbone_outputs(backbone: Backbone, picture: NDArray[np.uint8]) -> dict[str, Array]:
    """The outputs (height, width, channels) of four of a backbone's activation layers, evenly spread."""
    numbers, session = _tapped(backbone)
    maps = {}
    for number, (y,) in zip(numbers, session.run(None, {"picture": picture[None]}), strict=True):
        side = math.isqrt(len(y) - 1)  # A transformer has a class token, then a square of patches.
        maps[f"{backbone.name} {number}"] = (
            y.transpose(1, 2, 0) if y.ndim == 3 else y[1:].reshape(side, side, -1)
        )
    return maps


@functools.lru_cache(1)
def _tapped(backbone: Backbone) -> tuple[list[int], Any]:
    """The numbers of the activations that are shown, and a session whose outputs they are."""
    from glassnet.backbones.graph import FLOAT, UINT8, Graph
    from glassnet.backbones.runtime import open_session

    activations: list[str] = []

    class Tapped(Graph):
        def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
            value = super().op(kind, *inputs, **attributes)
            if kind in ("Relu", "Gelu"):
                activations.append(value)
            return value

    graph = Tapped()
    backbone.add_to(graph, "picture")
    numbers = sorted(
        {math.ceil(len(activations) * (n + 1) / _BACKBONE_STAGES) for n in range(_BACKBONE_STAGES)}
    )
    axes = "chw" if activations[0].startswith("Relu") else "tc"
    outputs = {activations[number - 1]: (FLOAT, [f"{axis}{number}" for axis in axes]) for number in numbers}
    return numbers, open_session(graph.to_bytes({"picture": (UINT8, backbone.shape)}, outputs))


def channel_sheet(output: Array, most: int = 16, across: int = 8) -> NDArray[np.float32]:
    """A layer's liveliest channels side by side, from -1 to 1, with NaN between them. Units form one
    block."""
    sizes = np.sort(np.abs(output), axis=None)
    size = float(sizes[int(0.995 * len(sizes))]) or float(sizes[-1]) or 1
    output = np.clip(output / size, -1, 1).astype(np.float32)
    if output.ndim != 3:
        wide = min(output.size, max(32, 4 * len(folded(output.ravel()))))
        return np.pad(output.ravel(), (0, -output.size % wide), constant_values=np.nan).reshape(-1, wide)
    liveliest = np.sort(np.argsort(-output.std(axis=(0, 1)), kind="stable")[:most])
    across = min(across, len(liveliest))
    down, gap = math.ceil(len(liveliest) / across), max(1, output.shape[0] // 14)
    padding = (0, down * across - len(liveliest)), (0, gap), (0, gap)
    maps = np.pad(np.moveaxis(output[..., liveliest], -1, 0), padding, constant_values=np.nan)
    sheet = maps.reshape(down, across, *maps.shape[1:]).transpose(0, 2, 1, 3)
    return sheet.reshape(down * maps.shape[1], -1)[:-gap, :-gap]
