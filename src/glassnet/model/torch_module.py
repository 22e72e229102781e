"""A model as PyTorch's own modules, channels first, to be trained or deployed like any other."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from glassnet import nn
from glassnet.errors import GlassnetError
from glassnet.model.parts import Parts
from glassnet.nn.containers import of_part
from glassnet.nn.windows import pair

if TYPE_CHECKING:
    from glassnet.backbones import Backbone


class Normalise(Module):
    """(x - mean) / std, along the channels or the features."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("std", torch.tensor(std))

    def forward(self, x: Tensor) -> Tensor:
        return ((x.movedim(1, -1) - self.mean) / self.std).movedim(-1, 1)


class FlattenChannelsLast(Module):
    """In the order that glassnet's dense layers have their weights in."""

    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, -1).flatten(1)


class Residual(torch.nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        layers, shortcut = self
        y: Tensor = layers(x) + shortcut(x)
        return y


class Concat(torch.nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


class FrozenBackbone(Module):
    """It stays in ONNX Runtime, on the CPU, so no gradient passes through it."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, x: Tensor) -> Tensor:
        pictures = x.detach().float().round().clamp(0, 255).movedim(1, -1).byte().contiguous().cpu().numpy()
        features = np.stack([self.backbone.features(picture) for picture in pictures])
        return torch.from_numpy(features).float().to(x.device)


def to_torch(model: Parts) -> Module:
    for layer in (layer for layer in model.network.walk() if type(layer) not in LAYERS):
        raise GlassnetError(
            f"{type(layer).__name__} is not one of glassnet's layers, so it has no PyTorch form. "
            "Build the network from glassnet's layers."
        )
    layout, preparation = model.layout, model.preparation
    weights = layout.parameters.named(model.parameters) | layout.state.named(model.state)
    return torch.nn.Sequential(
        *([FrozenBackbone(model.backbone)] if model.backbone else []),
        Normalise(preparation.mean, preparation.std),
        *_parts(nn.Sequential(*model.network.layers), layout.shapes[0], weights),
    ).eval()


def _parts(layer: nn.Container, shape: nn.Shape, w: nn.Weights) -> list[Module]:
    given = zip(layer.parts, layer.connect(shape)[0], strict=True)
    return [LAYERS[type(part)](part, own, of_part(w, index)) for index, (part, own) in enumerate(given)]


def _filled(module: Module, **arrays: nn.Array | None) -> Module:
    """For a module made on the meta device, which spares the caller's random numbers."""
    tensors = {name: torch.tensor(np.ascontiguousarray(a)) for name, a in arrays.items() if a is not None}
    module.load_state_dict(tensors, assign=True)
    return module


def _dense(layer: nn.Dense, shape: nn.Shape, w: nn.Weights) -> Module:
    return _filled(torch.nn.Linear(shape[0], layer.units, device="meta"), weight=w["W"].T, bias=w["b"])


def _conv(layer: nn.Conv, shape: nn.Shape, w: nn.Weights) -> Module:
    window = layer.window.size, layer.window.stride, layer.window.padding
    module = torch.nn.Conv2d(shape[2], layer.channels, *window, bias=layer.bias, device="meta")
    return _filled(module, weight=w["W"].transpose(3, 2, 0, 1), bias=w.get("b"))


def _batch_norm(layer: nn.BatchNorm, shape: nn.Shape, w: nn.Weights) -> Module:
    module = (torch.nn.BatchNorm2d if len(shape) == 3 else torch.nn.BatchNorm1d)(shape[-1], layer.epsilon)
    return _filled(module, weight=w["gain"], bias=w["b"], running_mean=w["mean"], running_var=w["variance"])


def _residual(layer: nn.Residual, shape: nn.Shape, w: nn.Weights) -> Module:
    *layers, shortcut = _parts(layer, shape, w)
    return Residual([torch.nn.Sequential(*layers), shortcut])


LAYERS: dict[type[nn.Layer], Callable[[Any, nn.Shape, nn.Weights], Module]] = {
    nn.Dense: _dense,
    nn.Conv: _conv,
    nn.MaxPool: lambda layer, *_: torch.nn.MaxPool2d(layer.window.size, layer.window.stride),
    nn.AveragePool: lambda layer, *_: torch.nn.AvgPool2d(layer.window.size, layer.window.stride),
    nn.BatchNorm: _batch_norm,
    nn.Dropout: lambda layer, *_: torch.nn.Dropout(layer.rate),
    nn.Flatten: lambda *_: FlattenChannelsLast(),
    nn.ReLU: lambda *_: torch.nn.ReLU(),
    nn.Sigmoid: lambda *_: torch.nn.Sigmoid(),
    nn.Tanh: lambda *_: torch.nn.Tanh(),
    nn.GELU: lambda *_: torch.nn.GELU("tanh"),
    nn.GlobalAveragePool: lambda *_: torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()),
    nn.Upsample: lambda layer, *_: torch.nn.Upsample(scale_factor=pair(layer.factor)),
    nn.Sequential: lambda *arguments: torch.nn.Sequential(*_parts(*arguments)),
    nn.Residual: _residual,
    nn.Concat: lambda *arguments: Concat(_parts(*arguments)),
}
