"""Each layer and loss in PyTorch's terms. Tensors keep our layout, channels last."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from glassnet import nn
from glassnet.nn.losses import Targets

Tensors = Mapping[str, Tensor]


@dataclass(frozen=True)
class Share:
    """This rank's part of one batch."""

    batch: int
    pictures: slice
    groups: list[int]  # the sizes of batch normalisation's groups
    random: torch.Generator


def _channels_first(operation: Callable[..., Tensor], x: Tensor, *arguments: Any) -> Tensor:
    """Only the view changes: PyTorch sees memory that is channels last, which its kernels prefer."""
    return operation(x.movedim(-1, 1), *arguments).movedim(1, -1)


def _conv(layer: nn.Conv, x: Tensor, w: Tensors, share: Share) -> Tensor:
    filters = w["W"].permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return _channels_first(functional.conv2d, x, filters, w.get("b"), layer.stride, layer.padding)


def _batch_norm(layer: nn.BatchNorm, x: Tensor, w: Tensors, share: Share) -> Tensor:
    """Here `w` also holds the sums that the statistics are added to."""
    outputs = []
    for group in x.split(share.groups):
        mean, variance = x.new_zeros(x.shape[-1]), x.new_zeros(x.shape[-1])
        if group.numel() == x.shape[-1]:  # PyTorch refuses a single value, which is its own mean.
            mean, y = group.detach().flatten(), group * 0 + w["b"]
        else:  # With a momentum of 1, the "running" statistics become the group's.
            y = _channels_first(
                functional.batch_norm, group, mean, variance, w["gain"], w["b"], True, 1.0, layer.epsilon
            )
        outputs.append(y)
        w["mean"].add_(mean, alpha=len(group))
        w["variance"].add_(variance, alpha=len(group))
    return torch.cat(outputs)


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
}


def _cross_entropy(
    loss: nn.CrossEntropy, logits: Tensor, targets: Tensor, _: Targets
) -> tuple[Tensor, Tensor]:
    cost = functional.cross_entropy(logits, targets.long(), label_smoothing=loss.smoothing, reduction="sum")
    return cost, logits.argmax(1) == targets


def _logistic(loss: nn.Logistic, logits: Tensor, targets: Tensor, _: Targets) -> tuple[Tensor, Tensor]:
    if targets.shape == logits.shape:
        right = ((logits > 0) == (targets > 0.5)).flatten(1).float().mean(1)
    else:
        right = logits.argmax(1) == targets
        targets = targets[:, None] == torch.arange(logits.shape[1], device=logits.device)
    return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="sum"), right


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
