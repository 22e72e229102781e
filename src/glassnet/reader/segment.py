"""Where numbers, words, other marks and rules are: a small U-Net's maps, turned into boxes and points."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.model import Model, load_model
from glassnet.nn.activations import sigmoid
from glassnet.reader.geometry import Floats, Grey, Points, Rect, as_grey
from glassnet.reader.preprocess import resized, stretched

SHIPPED = Path(__file__).with_name("segmenter.safetensors")

MAPS = (
    *("number", "word", "mark", "across", "down"),
    *("bright", "tilt", "left", "top", "right", "bottom"),
)
CHOICES = MAPS.index("tilt")  # the maps before it are yes-or-no
STRIDE = 2  # pixels for each of its answers
MOST_TILT = 0.5  # radians
FARTHEST = 96  # pixels to a box's edge
SPREAD = 4  # the range of the outputs for tilt and edges

_MULTIPLE = 32  # the U-Net halves a picture five times
_CORE, _FAINT_CORE, _RULE = 0.5, 0.25, 0.25


class Kind(IntEnum):
    NUMBER = 1
    WORD = 2
    MARK = 3


@dataclass(frozen=True)
class Mark:
    """Something written. `strength` is how surely anything is there, and `kinds` add up to 1."""

    box: Rect
    strength: float
    kinds: tuple[float, float, float]
    is_bright: bool
    has_gap: bool = False  # one space in it is far wider than the others

    @property
    def kind(self) -> Kind:
        return Kind(self.kinds.index(max(self.kinds)) + 1)

    @property
    def is_clear(self) -> bool:
        """Whether it is more likely there than not."""
        return self.strength > _CORE

    def joined(self, other: Mark) -> Mark:
        share = self.box.width / (self.box.width + other.box.width)
        number, word, mark = (
            share * a + (1 - share) * b for a, b in zip(self.kinds, other.kinds, strict=True)
        )
        tilt = share * self.box.tilt + (1 - share) * other.box.tilt
        box = Rect.around(np.concatenate([self.box.corners, other.box.corners]), tilt)
        return replace(self, box=box, strength=max(self.strength, other.strength), kinds=(number, word, mark))


@dataclass(frozen=True)
class Segmentation:
    """In the picture's own pixels. A rule is points along it, and may come in pieces."""

    marks: list[Mark]
    across: list[Points]
    down: list[Points]

    def scaled(self, factor: float) -> Segmentation:
        across, down = (
            [points * np.float32(factor) for points in rules] for rules in (self.across, self.down)
        )
        return Segmentation([replace(mark, box=mark.box.scaled(factor)) for mark in self.marks], across, down)


@cache
def segmenter() -> Model:
    return load_model(SHIPPED)


def segment(grey: Grey, scale: float) -> Segmentation:
    """What the network sees in a picture that is resized by `scale`."""
    shown = stretched(resized(grey, scale))
    rows, columns = shown.shape
    padded = np.zeros([-(-(side + 8) // _MULTIPLE) * _MULTIPLE for side in shown.shape], np.uint8)
    top, left = ((outer - side) // 4 * 2 for outer, side in zip(padded.shape, shown.shape, strict=True))
    padded[top : top + rows, left : left + columns] = shown
    logits = segmenter().runner.logits(padded[None, :, :, None])[0]
    maps = logits[top // STRIDE : (top + rows + 1) // STRIDE, left // STRIDE : (left + columns + 1) // STRIDE]
    back = np.array([grey.shape[1] / columns, grey.shape[0] / rows], np.float32)
    across, down = (maps[..., MAPS.index(way)] for way in ("across", "down"))
    return Segmentation(
        _without_repeats(marks_in(maps, *back.tolist())),
        [points * back for points in _ridges(np.ascontiguousarray(across))],
        [points[:, ::-1] * back for points in _ridges(np.ascontiguousarray(down.T))],
    )


def marks_in(maps: Floats, across: float, down: float) -> list[Mark]:
    labels, writing = _cores(maps)
    rows, columns = np.nonzero(labels)
    if not len(rows):
        return []
    _, owner = np.unique(labels[rows, columns], return_inverse=True)
    weight, answers = writing[rows, columns], maps[rows, columns]

    def mean(values: Floats, weights: Floats = weight) -> Floats:
        return (np.bincount(owner, values * weights) / np.bincount(owner, weights)).astype(np.float32)

    number, word, mark, _, _, bright = map(mean, sigmoid(answers[:, :CHOICES]).T)
    levels = (answers[:, CHOICES:].T / SPREAD + 0.5).clip(0, 1)
    tilt, distances = mean(levels[0] * 2 - 1) * MOST_TILT, np.float32(FARTHEST) ** levels[1:]
    x, y = ((each + 0.5).astype(np.float32) * STRIDE for each in (columns, rows))
    # A long core shows its tilt more exactly than the network says it.
    dx, dy = x - mean(x)[owner], y - mean(y)[owner]
    wide, tall, skew = mean(dx * dx), mean(dy * dy), mean(dx * dy)
    axis = np.arctan2(2 * skew, wide - tall) / 2
    is_long = np.hypot(2 * skew, wide - tall) > 0.9 * (wide + tall)
    tilt = np.where(is_long & (np.abs(axis) < MOST_TILT), axis, tilt)
    cos, sin = np.cos(tilt), np.sin(tilt)
    along, under = x * cos[owner] + y * sin[owner], y * cos[owner] - x * sin[owner]
    # An end of the box is best known to the pixels that are nearest to it.
    left, right = (
        mean(along + way * reach, weight / reach**4) for way, reach in ((-1, distances[0]), (1, distances[2]))
    )
    middle, height = mean(under + (distances[3] - distances[1]) / 2), mean(distances[1] + distances[3])
    centre, width = (left + right) / 2, np.maximum(right - left, 2)
    boxes = np.stack(
        [
            (centre * cos - middle * sin) * across,
            (centre * sin + middle * cos) * down,
            width * across,
            height * down,
            tilt,
        ],
        axis=1,
    )
    kinds = np.stack([number, word, mark], axis=1) / (number + word + mark)[:, None]
    # A scrap of a core is weak, however sure its few pixels are.
    filled = (
        np.bincount(owner) * STRIDE**2 / (0.4 * height * np.maximum(width - 0.52 * height, 0.28 * height))
    )
    strength = mean(weight, weight**4) * np.minimum(filled / 0.6, 1)
    found = zip(boxes.tolist(), strength.tolist(), kinds.tolist(), (bright > 0.5).tolist(), strict=True)
    return [Mark(Rect(*box), own, tuple(kind), is_bright) for box, own, kind, is_bright in found]


def _cores(maps: Floats) -> tuple[NDArray[np.int32], Floats]:
    """A label for each core's pixels, and how surely each pixel is in one.

    Faint cores count where they stand alone.
    """
    writing = np.zeros(maps.shape[:2], np.float32)
    likely = np.maximum(np.maximum(maps[..., 0], maps[..., 1]), maps[..., 2]) > -3
    writing[likely] = np.minimum(sigmoid(maps[likely][:, :3]).sum(axis=1), 1)
    is_core = writing > _CORE
    count, faint = cv2.connectedComponents(as_grey(writing > _FAINT_CORE), connectivity=4)
    is_alone = np.bincount(faint[is_core].astype(np.intp), minlength=count) == 0
    is_alone[0] = False
    labels = cv2.connectedComponents(as_grey(is_core | is_alone[faint]), connectivity=4)[1]
    return np.asarray(labels, np.int32), writing


def _without_repeats(marks: list[Mark]) -> list[Mark]:
    """Where a core is broken, its pieces' boxes overlap. A faint mark that overlaps another is its echo."""
    kept: list[Mark] = []
    boxes = np.empty((len(marks), 4))
    for mark in sorted(marks, key=lambda mark: (not mark.is_clear, -mark.strength * mark.box.width)):
        box = mark.box
        x, y, width, height = boxes[: len(kept)].T
        overlap = (width + box.width) / 2 - np.abs(x - box.x)
        is_level = np.abs(y - box.y - (x - box.x) * math.tan(box.tilt)) < 0.4 * np.maximum(height, box.height)
        same = np.flatnonzero(
            is_level & (overlap > np.minimum(0.6 * np.minimum(width, box.width), 0.5 * height))
        )
        shared = overlap.clip(0, box.width) * ((height + box.height) / 2 - np.abs(y - box.y)).clip(
            0, box.height
        )
        if not mark.is_clear and shared.sum() > 0.2 * box.width * box.height:
            continue
        if not len(same):
            kept.append(mark)
        elif mark.is_clear:
            kept[same[0]] = kept[same[0]].joined(mark)
        at = same[0] if len(same) else len(kept) - 1
        boxes[at] = kept[at].box.x, kept[at].box.y, kept[at].box.width, kept[at].box.height
    return kept


def _ridges(logits: Floats) -> list[Points]:
    """Each line that runs across a map, as points from left to right."""
    is_peak = (logits > math.log(_RULE / (1 - _RULE))) & (
        logits >= cv2.dilate(logits, np.ones((5, 1), np.uint8))
    )
    if not is_peak.any():
        return []
    labels = cv2.connectedComponents(cv2.dilate(as_grey(is_peak), np.ones((1, 3), np.uint8)))[1]
    columns, rows = np.nonzero(is_peak.T)
    order = np.argsort(labels[rows, columns], kind="stable")
    points = (np.stack([columns, rows], axis=1)[order] + 0.5).astype(np.float32) * STRIDE
    lines = np.split(points, np.flatnonzero(np.diff(labels[rows, columns][order])) + 1)
    return [line[np.r_[0 : len(line) - 1 : 5, -1]] for line in lines if len(line) >= 6]
