"""The two networks, and the segmenter's loss."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet import nn
from glassnet.nn.losses import Targets
from glassnet.reader.segment import CHOICES, MAPS, SPREAD, Kind
from glassnet.reader.symbols import ALPHABET
from glassnet.reader.training.examples import BRIGHT, KIND, RULES, TILT, UNLABELLED

type Size = tuple[int, int]


def _block(
    channels: int, size: Size = (3, 3), pool: Size | None = None, padding: Size | None = None
) -> list[nn.Layer]:
    convolution = nn.Conv(channels, size, padding=padding or (size[0] // 2, size[1] // 2), bias=False)
    return [convolution, *([nn.MaxPool(pool)] if pool else []), nn.BatchNorm(), nn.ReLU()]


def _level(above: int, widths: list[int]) -> list[nn.Layer]:
    """A U-Net from here down: halve, work, go deeper, and add the result to what came in."""
    own, *deeper = widths
    bottom = [nn.Residual(*_block(own), *_block(own)[:-1]), nn.ReLU()]
    inner = [*_level(own, deeper), *_block(own)] if deeper else bottom
    return [
        nn.Residual(
            nn.MaxPool(2), *_block(own), *_block(own), *inner, *_block(above, (1, 1))[:-1], nn.Upsample(2)
        )
    ]


SEGMENTER = nn.Network(
    *_block(16, pool=(2, 2)),  # from here on, an answer for every second pixel
    *_block(32),
    *_level(32, [48, 64, 96, 112]),
    *_block(32),
    nn.Conv(len(MAPS), 1),
)

RECOGNISER = nn.Network(
    *_block(16, pool=(2, 2)),
    *_block(48, pool=(2, 2)),  # from here on, a step for every 4 pixels
    *_block(64),
    *_block(64, pool=(2, 1)),
    *_block(96),
    *_block(96, pool=(2, 1)),
    *_block(128, (2, 3), padding=(0, 1)),  # from here on, one row
    *_block(128, (1, 5)),
    *_block(128, (1, 3)),
    nn.Conv(len(ALPHABET) + 1, 1),
)


EVERYWHERE = MAPS.index("bright")  # the maps from this one on count only in the cores of marks
SMOOTHING = 0.03


@dataclass(frozen=True)
class Segmentation(nn.Loss):
    """A logistic cost for the yes-or-no maps, and a smooth absolute error for a core's tilt and edges."""

    def cost(self, logits: nn.Array, targets: Targets) -> tuple[nn.Array, nn.Array]:
        slopes, is_core = np.zeros_like(logits), in_cores(targets)
        wanted, weights = page_targets(np, targets, logits.dtype)
        each, slopes[..., :EVERYWHERE] = _logistic(
            np.ascontiguousarray(logits[..., :EVERYWHERE]), wanted, weights
        )
        costs = each.sum(axis=(1, 2, 3))

        own, count = logits[is_core][:, EVERYWHERE:], CHOICES - EVERYWHERE
        bright, levels, weight = core_targets(np, targets[is_core], logits.dtype)
        each, tone_slopes = _logistic(own[:, :count], bright, PIXEL_WEIGHT)
        error = own[:, count:] - levels
        smooth = np.sqrt(np.square(error) + SMOOTHING**2)
        slopes[is_core, EVERYWHERE:] = np.concatenate([tone_slopes, weight * error / smooth], axis=1)
        np.add.at(costs, is_core.nonzero()[0], each.sum(axis=1) + (weight * smooth).sum(axis=1))
        return costs, slopes

    def correct(self, logits: nn.Array, targets: Targets) -> NDArray[Any]:
        """How well the cores of numbers overlap the true ones."""
        found, true = logits[..., 0] > 0, targets[..., KIND] == Kind.NUMBER
        share: NDArray[Any] = ((found & true).sum(axis=(1, 2)) + 1) / ((found | true).sum(axis=(1, 2)) + 1)
        return share


def _logistic(logits: nn.Array, wanted: nn.Array, weights: nn.Array | float) -> tuple[nn.Array, nn.Array]:
    tail = np.exp(-np.abs(logits))
    chances = np.where(logits > 0, 1, tail) / (1 + tail)
    return weights * (np.log1p(tail) + np.maximum(logits, 0) - wanted * logits), weights * (chances - wanted)


# These unpack a patch's bytes. `xp` is NumPy or PyTorch, so that both engines share them.
PIXEL_WEIGHT = 0.001


def in_cores(targets: Any) -> Any:
    return (targets[..., KIND] > 0) & (targets[..., KIND] != UNLABELLED)


def page_targets(xp: ModuleType, targets: Any, dtype: Any) -> tuple[Any, Any]:
    """The wanted values of the maps that count everywhere, and their weights."""
    kind, rules = targets[..., KIND], targets[..., RULES]
    number, word, mark = (xp.asarray(kind == each, dtype=dtype) for each in Kind)
    across, down = (xp.asarray(level, dtype=dtype) / 15 for level in (rules & 15, rules >> 4))
    known = xp.asarray(kind != UNLABELLED, dtype=dtype) * (
        1 + (number + word + mark) * (0.5 + _shortness(xp, targets, dtype))
    )
    ones = xp.ones_like(known)
    return xp.stack([number, word, mark, across, down], -1), xp.stack(
        [2 * known, known, known, ones, ones], -1
    ) * PIXEL_WEIGHT


def core_targets(xp: ModuleType, targets: Any, dtype: Any) -> tuple[Any, Any, Any]:
    """For pixels in cores: whether the ink is bright, the wanted tilt and edges, and the weight of those."""
    is_number = xp.asarray(targets[..., KIND] == Kind.NUMBER, dtype=dtype)
    weight = (1 + _shortness(xp, targets, dtype)) * (0.5 + is_number) * PIXEL_WEIGHT
    levels = (xp.asarray(targets[..., TILT:], dtype=dtype) / 255 - 0.5) * SPREAD
    return xp.asarray(targets[..., BRIGHT:TILT], dtype=dtype), levels, weight[..., None]


def _shortness(xp: ModuleType, targets: Any, dtype: Any) -> Any:
    """A short number has a small core, and matters as much as a long one."""
    left, right = (xp.asarray(targets[..., edge], dtype=dtype) for edge in (TILT + 1, TILT + 3))
    return xp.clip(6 - (left + right) * (4.5 / 255), 0, 3)
