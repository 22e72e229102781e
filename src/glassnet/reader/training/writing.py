"""Sets glyphs side by side as one writer would, and draws them with one pen."""

import math
from dataclasses import dataclass, field
from random import Random

import cv2
import numpy as np

from glassnet.reader.geometry import Grey, Points, Rect, as_grey
from glassnet.reader.training.glyphs import Glyph, join
from glassnet.reader.training.ink import Ink
from glassnet.reader.training.marks import arc
from glassnet.reader.training.pens import draw_dot, draw_strokes, wobbled

_DRAWN = (
    66  # strokes are drawn with digits about this high, then shrunk, which gives pens of fractional width
)
_BANDS = 8  # in which a character's sides are measured, from well above it to well below


@dataclass(frozen=True)
class Style:
    """One writer's habits. Lengths are in digit heights."""

    pen: float
    aspect: float
    slant: float
    upright: float  # the share of each glyph's own slant that is taken out first
    gap: float
    unrest: float  # how much neighbours differ in size, place and angle
    tilt: float
    joins: float  # the chance that the pen stays down between two characters
    traced: bool  # whether glyphs that have a picture are drawn from their strokes all the same
    nesting: float = 0.0  # how far a character may reach over or under its neighbour

    @staticmethod
    def handwritten(rng: Random, length: int) -> Style:
        hurried = length > 1 and rng.random() < 0.42
        is_bold = length == 1 and rng.random() < 0.2  # one digit, filling a small picture
        aspect = max(rng.lognormvariate(0.07, 0.25), 0.68) if hurried else rng.lognormvariate(0.03, 0.17)
        return Style(
            pen=min(
                (0.17 if is_bold else 0.03 if rng.random() < 0.08 else 0.082)
                * rng.lognormvariate(0, 0.3 if hurried else 0.42),
                0.11 * min(aspect, 1.2) if hurried else 0.17 if length > 1 else 0.26,
            ),
            aspect=aspect,
            slant=rng.triangular(-0.25, 0.9, 0.2) if hurried else rng.gauss(0.05, 0.16),
            upright=0.8 if hurried else rng.choice((0, 0.7)),
            gap=rng.uniform(-0.06, 0.27) if hurried else rng.choice((0.03, 0.12, 0.2, rng.uniform(0.2, 0.8))),
            unrest=rng.uniform(0.5, 1.7) if hurried else rng.uniform(0.4, 1.2),
            tilt=rng.gauss(0, 0.16 / (0.6 + length**0.8)),
            joins=rng.choice((0, 0, 0.2, 0.5)) if hurried else 0,
            traced=rng.random() < (0.8 if hurried else 0.5),
            nesting=rng.choice((0, 0.15, 0.35) if hurried else (0, 0, 0.15)),
        )


@dataclass
class Writing:
    """A line in the making."""

    style: Style
    rng: Random
    strokes: list[Points] = field(default_factory=list)
    dots: list[tuple[Points, bool]] = field(default_factory=list)  # each with whether it is faint
    pictures: list[tuple[Glyph, Points]] = field(default_factory=list)  # each with its (3, 2) placing
    outlines: list[Points] = field(default_factory=list)  # whatever decides how the line is cropped
    right: float = 0.0
    after_narrow: bool = False

    def add(self, glyph: Glyph, gap: float = 0.0, size: float = 1.0, drop: float = 0.0) -> Points:
        """Writes the next character, `gap` further on than usual, and returns its points."""
        style, gauss = self.style, self.rng.gauss
        height = size * math.exp(gauss(0, 0.08 * style.unrest))
        width = height * style.aspect * math.exp(gauss(0, 0.09 * style.unrest))
        shear = style.upright * glyph.slant + gauss(0, 0.06 * style.unrest)
        turn = gauss(0, 0.06 * style.unrest)
        placing = np.array(
            [[width, turn * width], [shear * width, height], [0, drop + gauss(0, 0.05 * style.unrest)]],
            np.float32,
        )
        points = glyph.points @ placing[:2]
        left, right = float(points[:, 0].min()), float(points[:, 0].max())
        pen = style.pen if style.traced or glyph.picture is None else glyph.pen
        gap += style.gap + gauss(0, 0.05 * style.unrest) + pen / 2
        is_narrow = (
            right - left < 0.3 or float(np.ptp(points[:, 1])) < 0.3
        )  # and would vanish into a neighbour
        gap = max(gap, 0.03 + pen if is_narrow or self.after_narrow else pen - 0.2 * style.aspect)
        if style.nesting and self.outlines and gap < 0.3 and not (is_narrow or self.after_narrow):
            # Ink that nests comes closer than boxes that touch, so it keeps a pen's width away.
            room = _room(self.outlines[-1], points + placing[2]) + self.right - left
            gap = min(gap, max(gap - style.nesting, max(gap, 1.15 * pen) - room))
        self.after_narrow = is_narrow
        placing[2, 0] = self.right + gap - left
        self.right += max(gap + right - left, 0)
        points += placing[2]
        self.outlines.append(points)
        if glyph.picture is None or style.traced:
            self.strokes += [points[stroke] for stroke in glyph.strokes]
        else:
            self.pictures.append((glyph, placing))
        if style.traced and self.rng.random() < 0.03 * style.unrest:  # gone over twice
            again = points + np.array([gauss(0, 0.04), gauss(0, 0.03)], np.float32)
            self.strokes += [again[stroke] for stroke in glyph.strokes]
        return points

    def add_point(self, point: Glyph) -> None:
        """Writes a point or a comma, which may be faint, or touch the digit before it."""
        kind = self.rng.random()
        self.add(point, gap=0.05)
        mark = self.strokes[-1]
        if kind < 0.05 and len(self.outlines) > 1:
            room = _room(self.outlines[-2], mark) - self.style.pen * self.rng.uniform(1.1, 1.6)
            mark[:, 0] -= min(room, 0.25)
        if np.ptp(mark[:, 1]) < 0.2:
            self.dots.append((self.strokes.pop(), kind > 0.93))

    def link(self, first: Points, second: Points, over_the_top: bool) -> None:
        """Keeps the pen down from one character to the next."""
        if over_the_top:
            start, end = first[first[:, 1].argmin()], second[second[:, 1].argmin()]
        else:
            leaving = np.array([1, self.rng.uniform(-1, 1.5)], np.float32)
            start, end = first[(first @ leaving).argmax()], second[second.sum(axis=1).argmin()]
        self.strokes.append(arc(start[0], start[1], end[0], end[1], self.rng.uniform(-0.03, 0.12)))

    def draw(self, height: float) -> Ink:
        """With digits about `height` pixels high."""
        style, rng, is_lone = self.style, self.rng, len(self.outlines) == 1
        zoom = max(round(_DRAWN / height), 1)
        scale, waves = height * zoom, self._waves()
        matrix = np.array([[1, style.tilt], [-style.slant - style.tilt, 1]], np.float32) * scale
        pen = float(np.mean([glyph.pen for glyph, _ in self.pictures])) if self.pictures else style.pen
        outline = self._sway(np.concatenate(self.outlines), waves) @ matrix
        points, strokes = join([*self.strokes, self.outlines[0][:1]])
        pixels = self._sway(points, waves) @ matrix
        reach = np.concatenate([outline, pixels])
        offset = (pen + 0.2) * scale - reach.min(axis=0)
        width, rows = ((reach.max(axis=0) + offset + (pen + 0.2) * scale) / zoom + 1).astype(int).tolist()

        canvas = np.zeros((rows * zoom, width * zoom), np.uint8)
        if self.strokes:
            canvas = draw_strokes(canvas, pixels + offset, strokes[:-1], pen * scale, rng)
        for glyph, placing in self.pictures:
            _paste(canvas, glyph, placing[:2] @ matrix, placing[2] @ matrix + offset)
        if self.pictures and rng.random() < 0.25:
            change = cv2.dilate if pen < 0.12 or (is_lone and rng.random() < 0.6) else cv2.erode
            size = rng.randint(2, 5 if is_lone else 3) if change is cv2.dilate else 2
            canvas = as_grey(change(canvas, np.ones((size, size), np.uint8)))
        for dot, faint in self.dots:
            draw_dot(canvas, self._sway(dot, waves) @ matrix + offset, pen * scale, faint, rng)
        ink = as_grey(cv2.resize(canvas, (width, rows), interpolation=cv2.INTER_AREA))
        if self.pictures and rng.random() < 0.6:  # pictures cannot sway as strokes do
            ink = wobbled(ink, height, rng.uniform(0.015, 0.045), rng)
        low, high = (outline.min(axis=0) + offset) / zoom, (outline.max(axis=0) + offset) / zoom
        (x, y), (across, down) = ((low + high) / 2).tolist(), (high - low + pen * height).tolist()
        return Ink(ink, Rect(x, y, across, max(down, 0.7 * height)), float(offset[1]) / zoom - y)

    def _waves(self) -> Points:
        """(5, 3): three waves' frequencies in x and y, phases, and strengths in x and y."""
        gauss, strength = self.rng.gauss, 0 if self.pictures else 0.026 * self.style.unrest
        return np.array(
            [[gauss(0, spread) for _ in range(3)] for spread in (3.5, 3.5, 9, strength, strength)], np.float32
        )

    @staticmethod
    def _sway(points: Points, waves: Points) -> Points:
        swayed: Points = points + np.sin(points @ waves[:2] + waves[2]) @ waves[3:].T
        return swayed


def _room(first: Points, second: Points) -> float:
    """How far `second` could move left before it met `first`."""
    sides = np.full((2, _BANDS), -99, np.float32)
    for side, points, sign in zip(sides, (first, second), (1, -1), strict=True):
        bands = ((points[:, 1] + 0.8) * (_BANDS / 1.6)).clip(0, _BANDS - 1).astype(np.intp)
        np.maximum.at(side, bands, sign * points[:, 0])
    return float(-sides.sum(axis=0).max())


def _paste(canvas: Grey, glyph: Glyph, matrix: Points, offset: Points) -> None:
    assert glyph.picture is not None
    rows, columns = glyph.picture.shape
    matrix, offset = matrix * glyph.pixel, np.array(glyph.corner, np.float32) @ matrix + offset
    xs = np.array([[0, 0], [columns, 0], [0, rows], [columns, rows]], np.float32) @ matrix[:, 0] + offset[0]
    left = max(int(xs.min()), 0)
    window = canvas[:, left : int(xs.max()) + 1]
    warp = np.column_stack([matrix.T, offset - (left, 0)])
    np.maximum(window, cv2.warpAffine(glyph.picture, warp, window.shape[::-1]), out=window)
