"""How strokes become ink: with an even line, a broad nib, or a pen that answers to pressure."""

from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.geometry import Grey, Points, as_grey

_SHIFT = 3  # OpenCV takes coordinates in eighths of a pixel


def draw_strokes(canvas: Grey, points: Points, strokes: tuple[slice, ...], pen: float, rng: Random) -> Grey:
    """Draws with one of the pens, about `pen` pixels wide."""
    pixels, kind = (points * 2**_SHIFT).astype(np.int32), rng.random()
    paths = [pixels[stroke] for stroke in strokes]
    if kind < 0.5 or pen < 4:
        _lines(canvas, paths, pen)
    elif kind < 0.87:
        force = _pressure(points, strokes, rng)
        lightest, tone = rng.uniform(0.4, 0.8), rng.randint(160, 255)
        _lines(canvas, paths, max(lightest * pen, 3), tone)
        segments = np.stack([pixels[:-1], pixels[1:]], axis=1)
        _lines(canvas, list(segments[force > 0]), (0.65 + lightest / 2) * pen, (tone + 510) // 3)
        _lines(canvas, list(segments[force > 0.55]), 1.2 * pen)
    else:  # A nib is broad one way and a hairline the other.
        _lines(canvas, paths, rng.randint(2, 3))
        size = round(pen) + 1
        nib, drop = np.zeros((size, size), np.uint8), round(rng.uniform(-0.2, 0.5) * size)
        cv2.line(nib, (0, size // 2 - drop), (size - 1, size // 2 + drop), 1)
        return np.asarray(cv2.dilate(canvas, nib), np.uint8)
    return canvas


def draw_dot(canvas: Grey, points: Points, pen: float, faint: bool, rng: Random) -> None:
    """Ink spreads where the pen rests, unless it barely touched the paper."""
    width, tone = (rng.uniform(0.7, 1), rng.randint(150, 240)) if faint else (rng.uniform(1, 1.45), 255)
    _lines(canvas, [(points * 2**_SHIFT).astype(np.int32)], max(min(pen * width, pen + 3), 5), tone)


def _lines(canvas: Grey, paths: list[NDArray[np.int32]], width: float, tone: int = 255) -> None:
    cv2.polylines(canvas, paths, False, tone, max(round(width) - 1, 1), cv2.LINE_8, _SHIFT)


def _pressure(points: Points, strokes: tuple[slice, ...], rng: Random) -> Points:
    """From each point to the next: about 1 where the pen is pulled down, and below 0 where it is let go."""
    dx, dy = np.diff(points, axis=0).T
    length = np.hypot(dx, dy) + 1e-3
    waver = np.sin(length.cumsum() * rng.uniform(0.04, 0.12) + rng.uniform(0, 7))
    pull = rng.uniform(0.2, 1)
    force: Points = 0.25 + pull * (np.maximum(dy / length, -0.2) - 0.3) + (0.65 - pull / 2) * waver
    for stroke in strokes:
        force[max(stroke.stop - 1 - (stroke.stop - stroke.start) // 8, stroke.start) : stroke.stop] = -1
    return force


def wobbled(ink: Grey, height: float, spread: float, rng: Random) -> Grey:
    """Bends writing that is `height` pixels high, by about `spread` of that."""
    knots = (*(int(2.7 * side / height) + 2 for side in ink.shape), 2)
    coarse = np.random.default_rng(rng.getrandbits(32)).standard_normal(knots, np.float32) * (spread * height)
    shift = cv2.resize(coarse, ink.shape[::-1], interpolation=cv2.INTER_CUBIC)
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return as_grey(cv2.remap(ink, shift[..., 0], shift[..., 1], flags, borderMode=cv2.BORDER_REPLICATE))
