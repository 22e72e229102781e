"""A composed page before the camera sees it, with a note of everything on it."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from random import Random

import cv2
import numpy as np

from glassnet.reader.geometry import Floats, Points, Rect
from glassnet.reader.segment import Kind
from glassnet.reader.training.ink import Ink


@dataclass(frozen=True)
class Item:
    box: Rect
    kind: Kind
    label: str
    is_bright: bool = False
    is_print: bool = False
    is_whole: bool = True  # False if the edge of the paper cuts it


@dataclass(frozen=True)
class Rule:
    points: Points
    is_down: bool


class Stroke(Enum):
    SOLID = auto()
    DOTTED = auto()
    DASHED = auto()
    DOUBLE = auto()
    BY_HAND = auto()


@dataclass(frozen=True)
class Ruling:
    """How some rules are drawn. `width` is in pixels, and `tone` from 0 for black to 1 for white."""

    stroke: Stroke
    width: float
    tone: float


@dataclass
class Sheet:
    """`tones` run from 0 for black to 1 for white. `unit` is a usual digit's height in pixels."""

    tones: Floats
    unit: float
    rng: Random
    items: list[Item] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)

    @property
    def width(self) -> int:
        return int(self.tones.shape[1])

    @property
    def height(self) -> int:
        return int(self.tones.shape[0])

    def shows(self, left: float, top: float, right: float, bottom: float) -> bool:
        return right > 0 and bottom > 0 and left < self.width and top < self.height

    def put(self, ink: Ink, x: float, y: float, tone: float, grain: Floats | None = None) -> Rect:
        """Lays ink down with its box's centre at (x, y), and returns that box. `grain` makes it uneven."""
        left, top = round(x - ink.box.x), round(y - ink.box.y)
        rows, columns = ink.picture.shape
        window = self.tones[max(top, 0) : max(top + rows, 0), max(left, 0) : max(left + columns, 0)]
        if window.size:
            own = ink.picture[max(-top, 0) :, max(-left, 0) :][: window.shape[0], : window.shape[1]]
            cover = own * np.float32(1 / 255)
            if grain is not None and grain.shape[0] >= rows and grain.shape[1] >= columns:
                down, across = (
                    self.rng.randint(0, room) for room in np.subtract(grain.shape, own.shape).tolist()
                )
                cover *= grain[down : down + own.shape[0], across : across + own.shape[1]]
            window += cover * (
                (tone - window) if tone > 0.9 else (tone - 1) * window
            )  # dark ink is see-through
        return ink.box.moved(left, top)

    def note(
        self, box: Rect, kind: Kind, label: str, is_bright: bool = False, is_print: bool = False
    ) -> None:
        corners = box.corners[::2]
        seen = corners.clip(0, (self.width, self.height))
        if (seen[1] > seen[0] + 1).all():
            is_whole = bool(np.abs(seen - corners).max() < 0.12 * box.height)
            self.items.append(
                Item(Rect.between(*seen.ravel().tolist()), kind, label, is_bright, is_print, is_whole)
            )

    def shade(self, left: float, top: float, right: float, bottom: float, tone: float) -> None:
        rows, columns = (
            slice(max(round(top), 0), max(round(bottom), 0)),
            slice(max(round(left), 0), max(round(right), 0)),
        )
        self.tones[rows, columns] *= tone

    def line(
        self, start: tuple[float, float], end: tuple[float, float], ruling: Ruling, is_rule: bool = True
    ) -> None:
        """A straight line across or down. One that `is_rule` parts cells."""
        (x0, y0), (x1, y1), rng, unit = start, end, self.rng, self.unit
        pad = ruling.width + 0.4 * unit
        if not self.shows(x0 - pad, y0 - pad, x1 + pad, y1 + pad):
            return
        is_down = y1 - y0 > x1 - x0
        tones = self.tones.T if is_down else self.tones
        at, first, last = (x0, y0, y1) if is_down else (y0, x0, x1)
        along = np.arange(max(round(first), 0), min(round(last) + 1, tones.shape[1]))
        if not len(along):
            return
        middle, strength = np.full(len(along), at, np.float32), np.ones(len(along), np.float32)
        if ruling.stroke == Stroke.BY_HAND:
            for length in (rng.uniform(1.5, 4), rng.uniform(5, 14)):
                middle += (
                    rng.uniform(0, 0.022)
                    * length
                    * unit
                    * np.sin(along / (length * unit) + rng.uniform(0, 7))
                )
        if ruling.stroke in (Stroke.DOTTED, Stroke.DASHED):
            period = max(0.22 * unit, 3 * ruling.width, 3) * (1 if ruling.stroke == Stroke.DOTTED else 2.6)
            strength *= np.clip(
                2.5 * np.sin(along * (2 * math.pi / period)) + (ruling.stroke == Stroke.DASHED), 0, 1
            )
        if rng.random() < 0.3:  # worn in places
            strength *= np.clip(
                1.1 + rng.uniform(0.2, 0.9) * np.sin(along / (rng.uniform(0.5, 4) * unit) + at), 0.1, 1
            )
        across = np.arange(max(int(at - pad), 0), min(int(at + pad) + 1, tones.shape[0]))
        if len(across):
            distance = np.abs(across[:, None] + np.float32(0.5) - middle)
            if ruling.stroke == Stroke.DOUBLE:
                distance = np.abs(distance - max(0.09 * unit, ruling.width))
            cover = np.clip(ruling.width / 2 + 0.5 - distance, 0, min(ruling.width, 1)) * strength
            window = tones[across[0] : across[-1] + 1, along[0] : along[-1] + 1]
            window += cover * ((ruling.tone - window) if ruling.tone > 0.95 else (ruling.tone - 1) * window)
        if is_rule and 0 <= at <= tones.shape[0]:
            every = np.r_[0 : len(along) : 16, len(along) - 1]
            points = np.stack([along[every] + 0.5, middle[every]], axis=1).astype(np.float32)
            self.rules.append(Rule(points[:, ::-1] if is_down else points, is_down))

    def edge(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        """Where two shades meet, which parts cells as a rule does."""
        self.line(start, end, Ruling(Stroke.SOLID, 0, 0.5))

    def frame(
        self, left: float, top: float, right: float, bottom: float, ruling: Ruling, is_rule: bool = True
    ) -> None:
        for a, b in pairwise([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]):
            self.line(min(a, b), max(a, b), ruling, is_rule)

    def overlay(self, cover: Floats, left: float, top: float, strength: float) -> None:
        """Darkens by a picture from 0 to 1."""
        picture = np.asarray(cv2.convertScaleAbs(cover, alpha=255), np.uint8)
        self.put(Ink(picture, Rect(0, 0, 1, 1)), left, top, min(1 - strength, 0.9))
