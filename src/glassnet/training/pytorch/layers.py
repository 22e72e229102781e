"""Each layer and loss in PyTorch's terms. Tensors keep our layout, channels last.

A layer or a loss of your own brings its translation with `@translates(Yours)`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from glassnet import nn
from glassnet.nn.containers import of_part
from glassnet.nn.losses import Targets
from glassnet.nn.windows import pair

type Tensors = Mapping[str, Tensor]


@dataclass(frozen=True)
class Share:
    """This rank's part of one batch."""

    batch: int
    pictures: slice
    groups: list[int]  # the sizes of batch normalisation's groups
    random: torch.Generator
    dtype: torch.dtype  # of the products' inputs


def translates[Function: Callable[..., Any]](kind: type) -> Callable[[Function], Function]:
    """Enters a function in `LAYERS` or `LOSSES`, for exactly this class: a subclass needs its own."""

    def enter(function: Function) -> Function:
        table: dict[Any, Any] = LOSSES if issubclass(kind, nn.Loss) else LAYERS
        table[kind] = function
        return function

    return enter


def forward(layer: nn.Layer, x: Tensor, w: Tensors, share: Share) -> Tensor:
    """`w` holds the layer's weights, and zeros that take this batch's statistics."""
    return LAYERS[type(layer)](layer, x, w, share)


def through(layer: nn.Container, indices: Iterable[int], x: Tensor, w: Tensors, share: Share) -> Tensor:
    for index in indices:
        x = forward(layer.parts[index], x, of_part(w, index), share)
    return x


def _channels_first(operation: Callable[..., Tensor], x: Tensor, *arguments: Any) -> Tensor:
    """Only the view changes: PyTorch sees memory that is channels last, which its kernels prefer."""
    return operation(x.movedim(-1, 1), *arguments).movedim(1, -1)


def _conv(layer: nn.Conv, x: Tensor, w: Tensors, share: Share) -> Tensor:
    filters = w["W"].permute(3, 2, 0, 1).to(share.dtype, copy=True, memory_format=torch.channels_last)
    return _channels_first(functional.conv2d, x, filters, w.get("b"), layer.stride, layer.padding)


def _batch_norm(layer: nn.BatchNorm, x: Tensor, w: Tensors, share: Share) -> Tensor:
    outputs, seen = [], 0
    for group in x.split(share.groups) if len(share.groups) > 1 else [x]:
        seen += len(group)
        weight = len(group) / seen  # As a momentum, it makes the "running" statistics the groups' mean.
        if group.numel() == x.shape[-1]:  # PyTorch refuses a single value, which is its own mean.
            w["mean"].data.lerp_(group.detach().flatten().float(), weight)
            w["variance"].data.mul_(1 - weight)
            outputs.append(group * 0 + w["b"])
        else:
            arrays = w["mean"], w["variance"], w["gain"], w["b"]
            outputs.append(
                _channels_first(functional.batch_norm, group, *arrays, True, weight, layer.epsilon)
            )
    return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


def _upsample(layer: nn.Upsample, x: Tensor, w: Tensors, share: Share) -> Tensor:
    down, across = pair(layer.factor)
    return x[:, :, None, :, None].expand(-1, -1, down, -1, across, -1).flatten(3, 4).flatten(1, 2)


def _residual(layer: nn.Residual, x: Tensor, w: Tensors, share: Share) -> Tensor:
    count = len(layer.layers)
    return through(layer, range(count), x, w, share) + through(layer, [count], x, w, share)


def _concat(layer: nn.Concat, x: Tensor, w: Tensors, share: Share) -> Tensor:
    return torch.cat([through(layer, [index], x, w, share) for index in range(len(layer.layers))], dim=-1)


def _dropout(layer: nn.Dropout, x: Tensor, w: Tensors, share: Share) -> Tensor:
    # Drawn for the whole batch, so that a picture's mask does not depend on the number of ranks.
    draws = torch.rand(share.batch, *x.shape[1:], generator=share.random, device=x.device)[share.pictures]
    return x * (draws >= layer.rate) / (1 - layer.rate)


LAYERS: dict[type[nn.Layer], Callable[[Any, Tensor, Tensors, Share], Tensor]] = {
    nn.Dense: lambda layer, x, w, share: torch.addmm(w["b"], x, w["W"]),
    nn.Conv: _conv,
    nn.MaxPool: lambda layer, x, w, share: _channels_first(
        functional.max_pool2d, x, layer.size, layer.window.stride
    ),
    nn.AveragePool: lambda layer, x, w, share: _channels_first(
        functional.avg_pool2d, x, layer.size, layer.window.stride
    ),
    nn.BatchNorm: _batch_norm,
    nn.Dropout: _dropout,
    nn.Flatten: lambda layer, x, w, share: x.flatten(1),
    nn.ReLU: lambda layer, x, w, share: x.relu(),
    nn.Sigmoid: lambda layer, x, w, share: x.sigmoid(),
    nn.Tanh: lambda layer, x, w, share: x.tanh(),
    nn.GELU: lambda layer, x, w, share: functional.gelu(x, approximate="tanh"),
    nn.GlobalAveragePool: lambda layer, x, w, share: x.mean((1, 2)),
    nn.Upsample: _upsample,
    nn.Sequential: lambda layer, x, w, share: through(layer, range(len(layer.layers)), x, w, share),
    nn.Residual: _residual,
    nn.Concat: _concat,
}


def _cross_entropy(
    loss: nn.CrossEntropy, logits: Tensor, targets: Tensor, _: Targets
) -> tuple[Tensor, Tensor]:
    rows, labels = logits.flatten(0, -2), targets.flatten().long()
    cost = functional.cross_entropy(rows, labels, label_smoothing=loss.smoothing, reduction="sum")
    return cost, _share(logits.argmax(-1) == targets)


def _logistic(loss: nn.Logistic, logits: Tensor, targets: Tensor, _: Targets) -> tuple[Tensor, Tensor]:
    if targets.shape == logits.shape:
        right = (logits > 0) == (targets > 0.5)
    else:
        right = logits.argmax(-1) == targets
        targets = targets[..., None] == torch.arange(logits.shape[-1], device=logits.device)
    return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="sum"), _share(
        right
    )


def _share(right: Tensor) -> Tensor:
    return right.reshape(len(right), -1).mean(1, dtype=torch.float32)


def _ctc(loss: nn.CTC, logits: Tensor, targets: Tensor, on_host: Targets) -> tuple[Tensor, Tensor]:
    # PyTorch wants the lengths on the host, and fetching them from the device would be a wait.
    steps, lengths = (logits.shape[2],) * len(logits), tuple((on_host >= 0).sum(axis=1).tolist())
    log_p, symbols = logits[:, 0].log_softmax(-1).transpose(0, 1), targets.long().clamp(min=0)
    cost = functional.ctc_loss(log_p, symbols, steps, lengths, reduction="sum", zero_infinity=True)  # type: ignore[arg-type]

    path = logits[:, 0].argmax(-1)
    adds = (path != 0) & (path != functional.pad(path[:, :-1], (1, 0)))
    due = symbols.gather(1, (adds.cumsum(1) - 1).clamp(0, symbols.shape[1] - 1))
    return cost, ((path == due) | ~adds).all(1) & (adds.sum(1) == (targets >= 0).sum(1))


# Each gives the summed cost, and how right each picture is. The targets come on the device and on the host.
LOSSES: dict[type[nn.Loss], Callable[[Any, Tensor, Tensor, Targets], tuple[Tensor, Tensor]]] = {
    nn.CrossEntropy: _cross_entropy,
    nn.Logistic: _logistic,
    nn.CTC: _ctc,
}
