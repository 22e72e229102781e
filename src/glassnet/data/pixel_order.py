"""How pictures' values are ordered in an array that does not say."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type View = Callable[[NDArray[Any]], NDArray[Any]]

_LEAST_SIDE = 8
_SMOOTH = 0.75  # neighbouring pixels differ by less than this share of what any two values do


def picture_view(inputs: NDArray[Any], columns: Sequence[str] = ()) -> View:
    """What turns arrays like this one into (n, height, width, channels). It leaves rows of features alone."""
    if inputs.ndim == 3:
        return lambda array: array[..., None]
    if inputs.ndim == 4:
        is_planar = inputs.shape[1] in (1, 3) and inputs.shape[3] > 4
        return _channels_last if is_planar else np.asarray
    width = inputs.shape[1]
    if not may_be_pixels(width, columns):
        return np.asarray
    if side := _side(width):
        return lambda rows: rows.reshape(-1, side, side, 1)
    side = _side(width // 3)
    view = row_view(inputs, (side, side, 3))
    sample = _sample(inputs)
    shuffled = np.random.default_rng(0).permuted(sample, axis=1)
    return view if _roughness(view(sample)) < _SMOOTH * _roughness(view(shuffled)) else np.asarray


def may_be_pixels(width: int, columns: Sequence[str] = ()) -> bool:
    """A square of grey or colour, under no headings or under numbered ones, such as pixel7 or red_0_7."""
    channels = 1 if _side(width) else 3 if width % 3 == 0 and _side(width // 3) else 0
    return channels > 0 and len({re.sub(r"\d+", "", name) for name in columns}) <= channels


def row_view(rows: NDArray[Any], shape: tuple[int, ...]) -> View:
    """A row runs pixel by pixel, or colour by colour as in CIFAR. The right order gives smoother pictures."""
    height, width, channels = shape
    views: list[View] = [
        lambda rows: rows.reshape(-1, height, width, channels),
        lambda rows: _channels_last(rows.reshape(-1, channels, height, width)),
    ]
    return min(views, key=lambda view: _roughness(view(_sample(rows)))) if channels > 1 else views[0]


def _side(area: int) -> int:
    side = math.isqrt(area)
    return side if side >= _LEAST_SIDE and side**2 == area else 0


def _channels_last(array: NDArray[Any]) -> NDArray[Any]:
    return array.transpose(0, 2, 3, 1)


def _sample(rows: NDArray[Any]) -> NDArray[np.float32]:
    return rows[:: len(rows) // 50 + 1].astype(np.float32)


def _roughness(pictures: NDArray[np.float32]) -> float:
    return sum(float(np.abs(np.diff(pictures, axis=axis)).sum()) for axis in (1, 2))
