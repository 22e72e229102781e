"""Separators, flourishes, doodles and crossings-out. Lengths are in digit heights."""

import math
from random import Random

import numpy as np

from glassnet.reader.geometry import Points
from glassnet.reader.training.glyphs import Glyph, join
from glassnet.reader.training.templates import spline
from glassnet.reader.training.texts import MIDDLE_DOT

DRAWN_SIGNS = ".,-/:()<>+°" + MIDDLE_DOT

_T = np.linspace(0, 1, 7, dtype=np.float32)
_ARC = np.stack([1 - _T, _T, 4 * _T * (1 - _T)], axis=1)


def arc(x0: float, y0: float, x1: float, y1: float, sag: float = 0.0) -> Points:
    """A stroke between two points, whose middle hangs `sag` lower."""
    return _ARC @ np.array([[x0, y0], [x1, y1], [0, sag]], np.float32)


def _dot(rng: Random, y: float) -> Points:
    x, reach = rng.gauss(0, 0.02), rng.choice((0.01, 0.02, 0.04))
    return arc(x - reach, y + rng.gauss(0, 0.015), x + reach, y + rng.gauss(0, 0.015), rng.gauss(0, reach))


def _dash(rng: Random, y: float, length: float) -> Points:
    rise = rng.gauss(0.03, 0.07) * length
    return arc(-length / 2, y + rise, length / 2, y - rise, rng.gauss(0, 0.02))


def separator(rng: Random, sign: str) -> Glyph:
    if sign == ".":
        strokes = [_dot(rng, rng.uniform(0.32, 0.52) if rng.random() < 0.88 else rng.uniform(0, 0.35))]
    elif sign == MIDDLE_DOT:
        strokes = [_dot(rng, rng.uniform(-0.45, 0.2))]
    elif sign in "()":
        way, reach, bow = 1 if sign == ")" else -1, rng.uniform(0.55, 0.8), rng.uniform(0.12, 0.3)
        strokes = [arc(-reach, 0, reach, rng.gauss(0, 0.06), way * bow)[:, ::-1]]
    elif sign in "<>":
        x, y = (1 if sign == ">" else -1) * rng.uniform(0.22, 0.42), rng.uniform(0.2, 0.4)
        tip = rng.gauss(0.08, 0.07)
        strokes = [
            arc(-x, tip + side * y + rng.gauss(0, 0.05), x, tip, rng.gauss(0, 0.02)) for side in (-1, 1)
        ]
    elif sign == "+":
        reach, y = rng.uniform(0.22, 0.36), rng.gauss(0.03, 0.06)
        strokes = [
            _dash(rng, y, 2 * reach),
            arc(rng.gauss(0, 0.03), y - reach, rng.gauss(0, 0.03), y + reach),
        ]
    elif sign == "°":
        turn, radius = np.linspace(0, 6.5, 14, dtype=np.float32), rng.uniform(0.1, 0.19)
        strokes = [radius * np.stack([np.sin(turn), np.cos(turn)], axis=1) + (0, rng.uniform(-0.58, -0.33))]
    elif sign == ",":
        top, length, lean = rng.uniform(0.28, 0.48), rng.uniform(0.24, 0.45), rng.uniform(0, 0.1)
        strokes = [arc(lean, top, -lean, top + length, rng.uniform(-0.02, 0.07))]
    elif sign == ":":
        strokes = [_dot(rng, rng.uniform(-0.28, -0.05)), _dot(rng, rng.uniform(0.2, 0.45))]
    elif sign == "/":
        reach, lean = rng.uniform(0.58, 0.75), rng.uniform(0.2, 0.38)
        strokes = [arc(lean, -reach, -lean, reach + rng.gauss(0, 0.05), rng.gauss(0, 0.03))]
    else:
        strokes = [_dash(rng, rng.gauss(0.03, 0.1), rng.uniform(0.25, 0.65))]
    return Glyph(*join(strokes))


def closing_marks(rng: Random) -> list[Glyph]:
    """What people put after a whole number, and which is no part of it: `.`, `.-`, `=`, a long dash."""
    length, y = rng.uniform(0.3, 1.2), rng.uniform(-0.35, 0.45)
    dash = Glyph(*join([_dash(rng, y, length)]))
    rule = Glyph(*join([_dash(rng, y, rng.uniform(0.9, 1.6) if abs(y) < 0.28 else length)]))  # unlike a minus
    equals = Glyph(*join([_dash(rng, y / 2 + offset, length * 0.6) for offset in (-0.1, 0.14)]))
    stop = separator(rng, rng.choice("...,"))
    return rng.choice(([stop], [stop], [stop], [rule], [rule], [stop, dash], [stop, dash], [equals]))


def filler(rng: Random, kind: int) -> Glyph:
    """What voids an empty box: a cross, a star, or a blot."""
    reach = rng.uniform(0.2, 0.45)
    if kind == 2:
        turn = np.linspace(0, 44, 90, dtype=np.float32)
        spiral = np.stack([np.sin(turn), np.cos(turn) * rng.uniform(0.9, 1.4)], axis=1)
        return Glyph(*join([spiral * turn[:, None] / 44 * rng.uniform(0.13, 0.42)]))
    angles = [0.8, 2.35] if kind == 0 else rng.choice(([0.5, 1.57, 2.6], [0, 0.8, 1.57, 2.35]))
    ends = [(math.cos(a + rng.gauss(0, 0.12)) * reach, math.sin(a) * reach * 1.3) for a in angles]
    return Glyph(*join([arc(-x, -y, x, y, rng.gauss(0, 0.03)) for x, y in ends]))


def stick(rng: Random) -> Glyph:
    return Glyph(*join([arc(-0.5, 0, 0.5, 0, rng.gauss(0, 0.015))[:, ::-1]]))


def nothing(rng: Random) -> Glyph:
    """What stands in a cell for no number: a dash, or ditto marks."""
    if rng.random() < 0.8:
        return Glyph(*join([_dash(rng, rng.gauss(0, 0.1), rng.uniform(0.45, 1.8))]))
    return Glyph(*join([arc(x + 0.04, -0.18, x - 0.04, 0.18) for x in (-0.12, 0.12)]))


def loop(rng: Random) -> Glyph:
    """One of a run of zeros that are made without lifting the pen, and so hang together at the foot."""
    turn = np.linspace(0, 2 * math.pi, 24)
    x = rng.uniform(0.42, 0.58) * np.sin(turn) + rng.uniform(0.08, 0.13) * (turn - math.pi)
    return Glyph(*join([np.stack([x, np.cos(turn) / 2], axis=1)]))


def ring(rng: Random, right: float) -> Points:
    """Around what is written from 0 to `right`."""
    turn = np.linspace(0, rng.uniform(5.9, 7), 30) + rng.uniform(0, 7)
    x, y = (
        right / 2 + (0.58 * right + rng.uniform(0.2, 0.4)) * np.cos(turn),
        rng.uniform(0.72, 0.9) * np.sin(turn),
    )
    return np.stack([x, y], axis=1).astype(np.float32)


def tally(rng: Random) -> Glyph:
    count, gap = rng.choice((3, 4, 4, 4, 4, 5, 6)), rng.uniform(0.13, 0.32)
    strokes = [
        arc(x + rng.gauss(0, 0.03), rng.gauss(-0.5, 0.05), x + rng.gauss(0, 0.03), rng.gauss(0.5, 0.05))
        for x in (gap * np.arange(count)).tolist()
    ]
    if count == 4 and rng.random() < 0.55:
        rise = rng.uniform(-0.4, 0.4)
        strokes.append(arc(-0.15, rise, 3 * gap + 0.15, -rise))
    return Glyph(*join(strokes))


def doodle(rng: Random) -> Glyph:
    kind = rng.choice((0, 1, 2, 3, 4, 5, 6, 6, 6, 7, 8))
    turn = np.linspace(0, 2 * math.pi, 61, dtype=np.float32)
    circle = np.stack([np.sin(turn), -np.cos(turn)], axis=1) / 2
    if kind <= 1:  # a scribble, round or jagged
        width = rng.uniform(0.5, 1.3)
        knots = np.array(
            [(rng.uniform(-width, width), rng.uniform(-0.5, 0.5)) for _ in range(rng.randint(9, 18))]
        )
        strokes = [spline(knots) if kind else knots]
    elif kind == 2:  # a spiral
        angle = turn * rng.uniform(2.2, 3.5)
        strokes = [np.stack([np.sin(angle), np.cos(angle)], axis=1) * turn[:, None] / 12]
    elif kind == 3:  # a face
        strokes = [
            circle * np.array([1.1, 1], np.float32),
            arc(-0.25, 0.15, 0.25, 0.15, rng.uniform(-0.1, 0.15)),
        ]
        strokes += [arc(x, -0.2, x, -0.1) for x in (-0.17, 0.17)]
    elif kind == 4:  # a star, a triangle or a crossed box
        box = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1), (1, 1), (1, -1), (-1, 1)]) / 2
        strokes = [rng.choice((circle[np.arange(6) * 24 % 60], circle[::20] * 1.3, box))]
    elif kind == 5:  # a wave or a row of loops
        angle = turn * rng.uniform(2.5, 5)
        strokes = [
            np.stack(
                [turn * rng.uniform(0.2, 0.45) + rng.uniform(0, 0.2) * np.cos(angle), np.sin(angle) / 2], 1
            )
        ]
    elif kind == 6:  # a cross or a tick
        cross = [arc(-0.45, -0.5, 0.45, 0.5, rng.gauss(0, 0.05)), arc(0.45, -0.5, -0.45, 0.5)]
        strokes = rng.choice((cross, [arc(-0.4, 0.05, -0.15, 0.5), arc(-0.15, 0.5, 0.6, -0.5, -0.08)]))
    elif kind == 7:  # an arrow or a heart
        way = rng.choice((-1, 1))
        arrow = [arc(-way, 0, way, 0), arc(0.4 * way, -0.5, way, 0), arc(0.4 * way, 0.5, way, 0)]
        half = spline(np.array([(0, -0.2), (0.25, -0.5), (0.52, -0.2), (0, 0.5)]))
        strokes = rng.choice((arrow, [half, half * np.array([-1, 1], np.float32)]))
    else:  # loose sticks
        strokes = [
            arc(*(rng.uniform(-reach, reach) for reach in (0.6, 0.6, 0.6, 0.6, 0.25)))
            for _ in range(rng.randint(5, 9))
        ]
    return Glyph(*join(strokes))


def crossing_out(rng: Random, left: float, right: float) -> list[Points]:
    left, right = left - rng.uniform(0.15, 0.35), right + rng.uniform(0.15, 0.35)
    kind = rng.random()
    if kind < 0.55:
        count = rng.choice((1, 1, 2, 3)) if right - left > 1.5 else rng.randint(2, 3)
        return [
            arc(left, rng.gauss(0.05, 0.15), right, rng.gauss(-0.05, 0.15), rng.gauss(0, 0.04))
            for _ in range(count)
        ]
    if kind < 0.75:
        return [arc(left, -0.45, right, 0.45), arc(left, 0.45, right, -0.45)]
    xs = np.linspace(left, right, int((right - left) * rng.uniform(4, 8)) + 3)
    return [np.array([(x, (-1) ** i * rng.uniform(0.2, 0.45)) for i, x in enumerate(xs)], np.float32)]
