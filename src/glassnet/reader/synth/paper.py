"""What lies between the pen and the picture: paper, rules, neighbours, fading, blur and noise."""

import math
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.strip import HEIGHT, Grey, stretch_contrast

Tones = NDArray[np.float32]  # (HEIGHT, width), from 0 for bare paper to 1 for full ink

_SWATCH = (64, 640)


class Paper:
    """Wears clean ink down into what a camera or scanner would give. Its textures are made once."""

    def __init__(self, rng: np.random.Generator, swatches: int = 300) -> None:
        self._patterns = [_pattern(rng) for _ in range(swatches)]
        self._clouds = [_cloud(rng, rng.uniform(2.5, 14)) for _ in range(swatches // 4)]
        self._grains = [_cloud(rng, rng.uniform(0.3, 1.0)) for _ in range(swatches // 4)]

    def wear(self, rng: Random, clean: Grey, gaps: list[float]) -> Grey:
        """A finished strip from `clean` ink, in which `gaps` are the columns between characters."""
        ink = clean * np.float32(1 / max(int(clean.max()), 1))
        width, chance = ink.shape[1], rng.random
        on_screen = chance() < (0.25 if gaps else 0.45)
        if not on_screen:
            if chance() < 0.7:  # the pen presses unevenly
                ink *= np.clip(0.85 + rng.uniform(0.03, 0.22) * _swatch(rng, self._clouds, width), 0.35, 1)
            if chance() < 0.13:  # pencil
                ink *= np.clip(0.9 + rng.uniform(0.1, 0.25) * _swatch(rng, self._grains, width), 0.1, 1)
            if chance() < 0.05:  # a rule was rubbed out, and took some ink with it
                row = rng.choice((rng.randint(2, 8), rng.randint(22, 29), rng.randint(2, 29)))
                ink[row : row + rng.randint(1, 2)] *= rng.uniform(0, 0.4)
            ink /= max(float(ink.max()), 0.1)
            ink = 1 - (1 - ink) * (1 - self._background(rng, ink, gaps))
        ink = _defocus(rng, ink, on_screen)
        if not on_screen:
            ink += rng.uniform(0, 0.07) * chance() * _swatch(rng, self._grains, width)
            ink += rng.uniform(0, 0.08) * chance() * _swatch(rng, self._clouds, width)
        return stretch_contrast(np.clip(ink * 230 + rng.uniform(0, 10), 0, 255).astype(np.uint8))

    def clutter(self, rng: Random) -> Grey:
        """A strip of something that is not writing at all: foliage, fur, gravel or a blot."""
        width = rng.randint(24, 72)
        mixed = _swatch(rng, self._clouds, width) + rng.uniform(0, 0.7) * _swatch(rng, self._grains, width)
        mixed += rng.uniform(0, 1) * _swatch(rng, self._clouds, width)
        ink = np.clip((mixed - np.median(mixed)) * rng.uniform(0.3, 1.5) + rng.uniform(0, 0.3), 0, 1)
        if rng.random() < 0.5:
            blot = np.zeros_like(ink)
            axes = (round(rng.uniform(0.33, 0.45) * width), rng.randint(10, 14))
            cv2.ellipse(blot, (width // 2, HEIGHT // 2), axes, rng.gauss(0, 15), 0, 360, 1, -1)
            ink = cv2.GaussianBlur(blot * np.maximum(ink, rng.random()), (0, 0), rng.uniform(0.5, 1.5))
        return stretch_contrast((ink * 255).astype(np.uint8))

    def _background(self, rng: Random, ink: Tones, gaps: list[float]) -> Tones:
        width, chance = ink.shape[1], rng.random
        marks = np.zeros(ink.shape, np.uint8)
        if chance() < 0.3:
            _rule(rng, marks, gaps)
        if chance() < 0.1:
            for _ in range(rng.randint(1, 4)):  # specks, too faint or too high to be points
                y = rng.randrange(HEIGHT)
                tone = rng.randint(40, 220 if y < 9 else 90 if y < 18 else 50)
                cv2.circle(marks, (rng.randrange(width), y), rng.randint(0, y < 18), tone, -1, cv2.LINE_AA)
        background = marks * np.float32(1 / 255)
        if chance() < 0.12:  # the lines above and below reach in
            rows, other = rng.randint(2, 5), np.roll(ink[:, ::-1], rng.randrange(width), axis=1)
            into, source = rng.choice(
                ((slice(rows), slice(-rows - 4, -4)), (slice(-rows, None), slice(4, rows + 4)))
            )
            np.maximum(background[into], other[source], out=background[into])
        if chance() < 0.05:  # writing on the back shows through
            other = np.roll(ink[:, ::-1], (rng.randrange(HEIGHT), rng.randrange(width)), axis=(0, 1))
            background += rng.uniform(0.08, 0.22) * other
        if chance() < (0.42 if len(gaps) > 1 else 0.15):
            pattern = rng.triangular(0.06, 0.42, 0.15) * _swatch(rng, self._patterns, width)
            if chance() < 0.4:  # the picture ends inside the strip
                pattern[: rng.randint(0, 3)] = pattern[HEIGHT - rng.randint(0, 3) :] = 0
                pattern[:, : rng.randint(0, 5)] = pattern[:, width - rng.randint(0, 5) :] = 0
            background += pattern
        return np.asarray(np.minimum(background, 1), np.float32)


def _swatch(rng: Random, textures: list[Tones], width: int) -> Tones:
    top, left = rng.randrange(_SWATCH[0] - HEIGHT), rng.randrange(_SWATCH[1] - width)
    texture: Tones = rng.choice(textures)
    return texture[top : top + HEIGHT, left : left + width]


def _rule(rng: Random, marks: Grey, gaps: list[float]) -> None:
    """Printed lines. Only faint ones cross the writing: a strong one there is a crossing-out."""
    width, slope, tone = marks.shape[1], rng.gauss(0, 0.015), rng.randint(50, 255)
    thickness, kind = rng.choice((1, 1, 1, 2)), rng.random()
    rows, columns = [], []
    if kind < 0.5:
        rows = [rng.uniform(24, 32)] + [rng.uniform(0, 5)] * (rng.random() < 0.25)
        rows = [rng.uniform(1, 6)] if rng.random() < 0.2 else rows
    elif kind < 0.7:
        rows = [row for row in (rng.uniform(0, 3), rng.uniform(28, 32)) if rng.random() < 0.6]
        columns = [x for x in (rng.uniform(0, 4), width - rng.uniform(1, 5)) if rng.random() < 0.7]
    elif kind < 0.77:
        rows, columns, tone = [rng.uniform(0, 2), rng.uniform(29, 31)], [1, *gaps, width - 2], min(tone, 170)
    else:
        pitch, tone, thickness = rng.uniform(9, 32), rng.randint(25, 110), 1
        rows = np.arange(rng.uniform(0, pitch), HEIGHT, pitch).tolist()
        columns = np.arange(rng.uniform(0, pitch), width, pitch).tolist() if rng.random() < 0.7 else []
    ends: list[object] = [((0, y - slope * width / 2), (width, y + slope * width / 2)) for y in rows]
    ends += [((x + 16 * slope, -1), (x - 16 * slope, HEIGHT)) for x in columns]
    cv2.polylines(marks, list((np.array(ends) * 8).astype(np.int32)), False, tone, thickness, cv2.LINE_AA, 3)


def _defocus(rng: Random, ink: Tones, on_screen: bool) -> Tones:
    kind, size = rng.random(), ink.shape[::-1]
    if kind < (0.42 if on_screen and ink.shape[1] < 48 else 0.26):  # few pixels
        shrink = rng.uniform(0.48 if ink.shape[1] < 48 else 0.62, 0.95)
        small = cv2.resize(ink, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        if rng.random() < (0.4 if on_screen else 0.04) and shrink > 0.6:  # and each of them black or white
            small = (small > rng.uniform(0.25, 0.4) * small.max()).astype(np.float32)
        elif rng.random() < 0.4:
            small = np.minimum(small * rng.uniform(1, 1.8), 1)
        return np.asarray(cv2.resize(small, size, interpolation=cv2.INTER_LINEAR), np.float32)
    if kind < 0.68 and not on_screen:
        blurred = cv2.GaussianBlur(ink, (5, 5), rng.uniform(0.4, 0.85))
        # Cameras and scanners each have their own curve of tones, which thickens or thins a blurred line.
        return np.asarray(cv2.pow(blurred, rng.lognormvariate(0, 0.2)), np.float32)
    return ink


def _cloud(rng: np.random.Generator, size: float) -> Tones:
    """Noise of unit spread, with lumps of about `size` pixels."""
    noise = cv2.GaussianBlur(rng.standard_normal(_SWATCH, np.float32), (0, 0), size)
    return np.asarray((noise - noise.mean()) / noise.std(), np.float32)


def _pattern(rng: np.random.Generator) -> Tones:
    """Security printing: families of fine wavy lines, or a screen of dots."""
    y, x = np.indices(_SWATCH, np.float32)
    families = []
    for _ in range(rng.integers(1, 4)):
        angle = rng.normal(0, 0.3) if rng.random() < 0.65 else rng.uniform(0, math.pi)
        across = y * math.cos(angle) + x * math.sin(angle)
        across += rng.uniform(0, 2) * np.sin(x * rng.uniform(0.05, 0.4)) * rng.random()
        across += rng.uniform(0, 6) * rng.random() * _cloud(rng, 14)
        wave = 0.5 + 0.5 * np.cos(across * (2 * math.pi / rng.uniform(2.3, 8)))
        families.append(wave ** rng.uniform(1, 4) * rng.uniform(0.5, 1))
    pattern = np.prod(families, axis=0) if rng.random() < 0.15 else np.max(families, axis=0)
    pattern *= np.clip(1 + rng.uniform(0, 0.4) * _cloud(rng, rng.uniform(0.6, 8)), 0, 1.5)
    return np.asarray(pattern / np.percentile(pattern, 99), np.float32).clip(0, 1.2)
