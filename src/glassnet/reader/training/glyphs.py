"""Glyphs: single characters as pen strokes, made from trajectories, pictures and fonts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.geometry import Grey, Points

TRACING_SIZE = 44  # pixels of digit height at which pictures are thinned to strokes


@dataclass(frozen=True, slots=True)
class Glyph:
    """One character.

    In digit heights, x is centred on 0; y runs from -0.5 at a digit's top to 0.5 at its foot.
    """

    points: Points  # every stroke, end to end
    strokes: tuple[slice, ...]
    slant: float = 0.0  # how far x moves right for each unit up
    picture: Grey | None = None  # the ink itself, where the glyph was traced from a picture
    corner: tuple[float, float] = (0.0, 0.0)  # where the picture's first pixel lies
    pixel: float = 0.0  # the size of one of its pixels
    pen: float = 0.0  # the width of its strokes


Hand = dict[str, list[Glyph]]  # one source's ways of writing each character


def join(strokes: Sequence[Points]) -> tuple[Points, tuple[slice, ...]]:
    ends = np.cumsum([0, *map(len, strokes)]).tolist()
    return np.concatenate(strokes).astype(np.float32), tuple(slice(a, b) for a, b in pairwise(ends))


def from_strokes(strokes: Sequence[Points]) -> Glyph:
    """A digit from pen trajectories of any size and place."""
    points, slices = join(strokes)
    low, high = points.min(axis=0), points.max(axis=0)
    points = (points - (low + high) / 2) / max(high[1] - low[1], 1e-3)
    return Glyph(points, slices, _slant(points))


def from_picture(ink: Grey, top: float | None = None, height: float | None = None) -> Glyph:
    """A glyph from bright ink on black. A letter gives the `top` row and `height` of its font's digits."""
    x, y, columns, rows = cv2.boundingRect((ink > ink.max() // 3).astype(np.uint8))
    top, height = y if top is None else top, height or rows
    zoom = TRACING_SIZE / height
    crop = np.pad(ink, 2)[y : y + rows + 4, x : x + columns + 4]
    picture = np.asarray(cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR), np.uint8)
    mask = picture > 0.48 * picture.max()
    skeleton = _thin(np.pad(mask, 1).astype(np.uint8))[1:-1, 1:-1]
    corner = (-(columns / 2 + 2) / height, (y - 2 - top) / height - 0.5)
    # The outline of a line one pixel wide is that line, there and back.
    outlines, _ = cv2.findContours(skeleton, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    paths = [_smooth_loop(outline[:, 0]) for outline in outlines or [np.argwhere(mask.T)[:1, None]]]
    points, slices = join([(path / TRACING_SIZE + corner).astype(np.float32) for path in paths])
    pen = int(mask.sum()) / max(int(skeleton.sum()), 1) / TRACING_SIZE
    return Glyph(points, slices, _slant(points), picture, corner, 1 / TRACING_SIZE, pen)


def hand_from_pictures(pictures: Iterable[Grey], labels: Iterable[int]) -> Hand:
    """Digits from pictures of bright ink on black."""
    hand = defaultdict(list)
    for picture, label in zip(pictures, labels, strict=True):
        hand[str(label)].append(from_picture(picture))
    return dict(hand)


def _slant(points: Points) -> float:
    x, y = (points - points.mean(axis=0)).T
    return float(np.clip(-(x @ y) / (y @ y + 1e-6), -0.6, 0.8))


def _smooth_loop(path: NDArray[np.generic]) -> Points:
    around = np.arange(0, len(path) + 2, 2)[:, None] + np.arange(-2, 3)
    smooth: Points = np.array([0.1, 0.2, 0.4, 0.2, 0.1], np.float32) @ path[around % len(path)].astype(
        np.float32
    )
    return smooth


def _thinning_tables() -> NDArray[np.uint8]:
    """Whether a pixel stays, for each of Guo and Hall's two passes and each pattern of 8 neighbours."""
    n, ne, e, se, s, sw, w, nw = ((np.arange(256) >> bit) & 1 == 1 for bit in range(8))
    runs = np.sum([~n & (ne | e), ~e & (se | s), ~s & (sw | w), ~w & (nw | n)], axis=0)
    pairs = np.minimum(
        np.sum([nw | n, ne | e, se | s, sw | w], axis=0), np.sum([n | ne, e | se, s | sw, w | nw], axis=0)
    )
    spare = (runs == 1) & (pairs >= 2) & (pairs <= 3)
    return np.array([~spare | ((s | sw | ~nw) & w), ~spare | ((n | ne | ~se) & e)], np.uint8)


_STAYS = _thinning_tables()
_NEIGHBOUR_BITS = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)


def _thin(mask: Grey) -> Grey:
    while True:
        before = cv2.countNonZero(mask)
        for stays in _STAYS:
            mask &= stays[np.asarray(cv2.filter2D(mask, -1, _NEIGHBOUR_BITS), np.uint8)]
        if cv2.countNonZero(mask) == before:
            return mask
