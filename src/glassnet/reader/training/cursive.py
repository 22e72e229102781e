"""Cursive distortion: corners round off or loop, the pen stays down, and strokes gain or lose their ends."""

import numpy as np

from glassnet.reader.geometry import Points
from glassnet.reader.training.glyphs import Glyph, Hand, from_strokes

_SAMPLES = 14  # for each digit height of stroke


def cursive_hand(hand: Hand, copies: int, rng: np.random.Generator) -> Hand:
    """Hasty copies of a hand whose strokes are in the order and direction of writing."""
    return {
        digit: [_distort(glyph, digit, rng) for glyph in glyphs for _ in range(copies)]
        for digit, glyphs in hand.items()
    }


def _distort(glyph: Glyph, digit: str, rng: np.random.Generator) -> Glyph:
    strokes = [glyph.points[stroke] for stroke in glyph.strokes]
    if digit in "478" and rng.random() < 0.25:
        strokes = [np.concatenate(strokes)]
    lag, rounding = rng.normal(0, 0.8), rng.uniform(0, 1.3)
    hasty = []
    for stroke in strokes:
        points = _evenly(stroke)
        if len(points) > 8:
            points = _end(_end(points, rng, digit == "1")[::-1], rng, digit == "1")[::-1]
            # The wrist moves the pen across and the fingers up and down. When one lags, corners become loops.
            time = np.arange(len(points))
            blur = np.exp(-0.5 * ((time[:, None] - time) / (rounding + 0.1)) ** 2)
            x, y = (blur @ points / blur.sum(axis=1, keepdims=True)).T
            points = np.stack([np.interp(time + lag, time, x), y], axis=1).astype(np.float32)
        hasty.append(points + rng.normal(0, 0.025, 2).astype(np.float32))
    return from_strokes(hasty)


def _evenly(stroke: Points) -> Points:
    along = np.concatenate([[0], np.linalg.norm(np.diff(stroke, axis=0), axis=1).cumsum()])
    wanted = np.linspace(0, along[-1], int(along[-1] * _SAMPLES) + 2)
    return np.stack([np.interp(wanted, along, values) for values in stroke.T], axis=1).astype(np.float32)


def _end(points: Points, rng: np.random.Generator, slight: bool) -> Points:
    """Lifts the pen early, or lets it run on in a curl."""
    kind = rng.random()
    if kind < 0.2:
        return points[: -rng.integers(1, 3)]
    if kind > 0.55:
        return points
    dx, dy = points[-1] - points[-2]
    turns = np.arctan2(dy, dx) + rng.normal(0, 0.45) * np.arange(1, 3 if slight else rng.integers(3, 7))
    curl = points[-1] + np.stack([np.cos(turns), np.sin(turns)], axis=1).cumsum(axis=0) / _SAMPLES
    return np.concatenate([points, curl]).astype(np.float32)
