"""Paper, and what is on it that is not writing: patterns, ruling, pictures, stamps and specks."""

import math
from functools import cache
from random import Random

import cv2
import numpy as np

from glassnet.reader.geometry import Floats, as_floats, as_grey
from glassnet.reader.training.sheet import Ruling, Sheet, Stroke

_SWATCH = 768


def generator(rng: Random) -> np.random.Generator:
    return np.random.default_rng(rng.getrandbits(32))


def cloud(rng: Random, shape: tuple[int, ...], size: float, stretch: float = 1.0) -> Floats:
    """Noise of about unit spread, with lumps of about `size` pixels."""
    if size <= 1:
        return _swatch(rng, _grain(), shape)
    coarse = _swatch(rng, _grain(), (int(shape[0] / size) + 3, int(shape[1] / size / stretch) + 3))
    return as_floats(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC))


@cache
def _grain() -> Floats:
    return np.random.default_rng(0).standard_normal((2 * _SWATCH, 2 * _SWATCH), np.float32)


def _swatch(rng: Random, texture: Floats, shape: tuple[int, ...]) -> Floats:
    if shape[0] > texture.shape[0] or shape[1] > texture.shape[1]:
        texture = np.tile(texture, (shape[0] // texture.shape[0] + 1, shape[1] // texture.shape[1] + 1))
    top, left = rng.randint(0, texture.shape[0] - shape[0]), rng.randint(0, texture.shape[1] - shape[1])
    return texture[top : top + shape[0], left : left + shape[1]]


def pen_grain(rng: Random, unit: float) -> Floats:
    """How unevenly a ballpoint or a pencil covers the paper, from 0 to 1."""
    shape = round(5 * unit), round(16 * unit)
    cover = 0.88 + rng.uniform(0.02, 0.24) * cloud(rng, shape, rng.uniform(0.2, 0.8) * unit)
    if rng.random() < 0.25:
        cover += rng.uniform(0.08, 0.22) * cloud(rng, shape, rng.uniform(0.02, 0.08) * unit)
    return np.clip(cover, 0.25, 1)


def security_pattern(sheet: Sheet, pen_tone: float) -> None:
    """Families of fine wavy lines, or a screen of dots, fainter than the pen."""
    rng, zoom = sheet.rng, sheet.unit / 25
    swatch = _swatch(
        rng, _pattern(rng.randrange(60)), (int(sheet.height / zoom) + 1, int(sheet.width / zoom) + 1)
    )
    pattern = cv2.resize(
        swatch, (sheet.width, sheet.height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    )
    sheet.tones *= 1 - rng.triangular(0.08, 0.55, 0.25) * (1 - pen_tone) * as_floats(pattern)


@cache
def _pattern(seed: int) -> Floats:
    rng, shape = Random(seed), (_SWATCH // 2, _SWATCH)
    y, x = np.indices(shape, np.float32)
    families = []
    for _ in range(rng.randint(1, 3)):
        angle = rng.gauss(0, 0.3) if rng.random() < 0.65 else rng.uniform(0, math.pi)
        across = y * math.cos(angle) + x * math.sin(angle)
        across += rng.uniform(0, 2) * np.sin(x * rng.uniform(0.05, 0.4)) * rng.random()
        across += rng.uniform(0, 8) * rng.random() * cloud(rng, shape, 45)
        wave = 0.5 + 0.5 * np.cos(across * (2 * math.pi / rng.uniform(2.3, 8)))
        families.append(wave ** rng.uniform(1, 4) * rng.uniform(0.5, 1))
    pattern = np.prod(families, axis=0) if rng.random() < 0.15 else np.max(families, axis=0)
    pattern *= np.clip(1 + rng.uniform(0, 0.4) * cloud(rng, shape, rng.uniform(2, 25)), 0, 1.5)
    return as_floats(pattern / np.percentile(pattern[::4, ::4], 99)).clip(0, 1.2)


def exercise_book(sheet: Sheet) -> None:
    """Lines or squares that the writing pays little heed to."""
    rng, is_squared = sheet.rng, sheet.rng.random() < 0.6
    pitch = max(sheet.unit * (rng.uniform(0.4, 1.7) if is_squared else rng.uniform(1.3, 2.8)), 6)
    ruling = Ruling(
        Stroke.SOLID, max(rng.uniform(0.02, 0.06) * sheet.unit, 0.7), rng.triangular(0.5, 0.93, 0.8)
    )
    for y in np.arange(rng.uniform(0, pitch), sheet.height, pitch).tolist():
        sheet.line((0, y), (sheet.width, y), ruling, is_rule=False)
    for x in np.arange(rng.uniform(0, pitch), sheet.width if is_squared else 0, pitch).tolist():
        sheet.line((x, 0), (x, sheet.height), ruling, is_rule=False)


def specks(sheet: Sheet) -> None:
    rng = sheet.rng
    for _ in range(rng.randint(1, 2 + round(sheet.tones.size / sheet.unit**2 / 12))):
        x, y, radius = (
            rng.randrange(sheet.width),
            rng.randrange(sheet.height),
            rng.uniform(0.01, 0.06) * sheet.unit,
        )
        is_clear = not any(
            abs(item.box.x - x) < item.box.width / 2 + sheet.unit / 2
            and abs(item.box.y - y) < item.box.height / 2
            for item in sheet.items
        )
        tone = rng.uniform(0.1 if is_clear else 0.75, 0.9)  # among digits, a dark one would be a point
        cv2.circle(sheet.tones, (x, y), round(radius), float(sheet.tones[y, x]) * tone, -1)


def figure(rng: Random, width: int, height: int, unit: float) -> Floats:
    """A QR code, a bar code, a photo, a logo or a hole: from 0 to 1."""
    kind, shape = rng.random(), (height, width)
    if kind < 0.4:
        cell = max(rng.uniform(0.12, 0.5) * unit, 1.5)
        grid = (
            (1 if kind < 0.17 else int(height / cell) + 1),
            int(width / cell * (2 if kind < 0.17 else 1)) + 1,
        )
        bits = (generator(rng).random(grid) < 0.5).astype(np.float32)
        return as_floats(cv2.resize(bits, (width, height), interpolation=cv2.INTER_NEAREST))
    outline = np.zeros(shape, np.float32)
    cv2.ellipse(outline, (width // 2, height // 2), (width // 2, height // 2), 0, 0, 360, 1, -1)
    if kind < 0.5:
        return outline
    lumps = scenery(rng, shape, unit)
    picture = (lumps > np.median(lumps)).astype(np.float32) if kind < 0.8 else lumps
    return picture * outline if rng.random() < 0.5 else picture


def stamp(rng: Random, side: int, unit: float) -> Floats:
    """Rings, with a band of marks like lettering between them."""
    picture, centre = np.zeros((side, side), np.float32), (side // 2, side // 2)
    cv2.circle(picture, centre, round(0.39 * side), 1, max(round(0.1 * side), 1))
    picture *= cloud(rng, picture.shape, max(0.15 * unit, 1.5)) > 0.4
    for radius in (0.48, 0.3):
        cv2.circle(picture, centre, round(radius * side), 1, max(round(0.07 * unit), 1))
    return picture * np.clip(0.7 + 0.4 * cloud(rng, picture.shape, unit), 0, 1)


def scenery(rng: Random, shape: tuple[int, ...], unit: float) -> Floats:
    """A desk, a cloth, or whatever else is in a photo: from 0 to 1."""
    stretch = rng.choice((1, 1, 1, 12, 30))
    picture = np.full(shape, rng.uniform(0.05, 0.8), np.float32)
    for size in (0.1, 0.4, 1.5, 6):
        picture += rng.uniform(0, 0.2) * rng.random() * cloud(rng, shape, size * unit, stretch)
    for _ in range(rng.choice((0, 0, 2, 6, 20))):
        x, y = rng.randrange(shape[1]), rng.randrange(shape[0])
        reach, tone = rng.uniform(0.3, 8) * unit, rng.random()
        if rng.random() < 0.5:
            axes = round(reach), round(reach * rng.uniform(0.05, 1))
            thickness = rng.choice((-1, -1, round(0.15 * unit) + 1))
            cv2.ellipse(
                picture, (x, y), axes, rng.uniform(0, 180), 0, rng.choice((140, 360)), tone, thickness
            )
        else:
            corners = generator(rng).normal((x, y), reach, (rng.randint(3, 5), 2)).astype(np.int32)
            cv2.fillPoly(picture, [corners], tone)
    picture = as_floats(cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 1.5)))
    return np.clip(picture, 0, 1)


def show_through(sheet: Sheet, other_side: Floats) -> None:
    rng = sheet.rng
    back = cv2.GaussianBlur(1 - other_side[:, ::-1], (0, 0), rng.uniform(0.02, 0.09) * sheet.unit)
    sheet.tones *= 1 - rng.triangular(0.05, 0.42, 0.12) * as_floats(back)


def seven_segments(text: str, height: int, rng: Random) -> tuple[Floats, Floats]:
    """A display's lit segments for digits, points and spaces, and all that could light."""
    lit = dict(
        zip(
            "0123456789- ",
            [
                *[
                    "abcdef",
                    "bc",
                    "abged",
                    "abgcd",
                    "fgbc",
                    "afgcd",
                    "afgedc",
                    "abc",
                    "abcdefg",
                    "abfgcd",
                    "g",
                ],
                "",
            ],
            strict=True,
        )
    )
    lit["7"], lit["6"], lit["9"] = rng.choice(
        (("abc", "afgedc", "abfgcd"), ("fabc", "afgedc", "abfgcd"), ("abc", "fgedc", "abfgc"))
    )
    ends = dict(zip("abcdefg", ("0010", "1011", "1112", "0212", "0102", "0001", "0111"), strict=True))
    size, thick, lean = 96, rng.uniform(4, 9), rng.choice((0, rng.uniform(0.04, 0.16)))
    width, gap = rng.uniform(0.42, 0.6) * size, rng.uniform(0, 3)
    pitch = width + 2 * thick + rng.uniform(14, 30)
    cells = text.replace(".", "").replace(":", "")
    pictures = np.zeros((2, size + 40, round(pitch * len(cells)) + 50), np.uint8)

    def fill(picture: int, corners: Floats) -> None:
        leaning = corners + np.outer(size - corners[:, 1], (lean, 0)) + 20
        cv2.fillPoly(pictures[picture], [leaning.round().astype(np.int32)], 255)

    left = -pitch
    for character in text:
        if character in ".:":
            for y in (size,) if character == "." else (0.3 * size, 0.7 * size):
                fill(
                    0,
                    as_floats(
                        np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * thick * 0.8
                        + (left + (width + pitch) / 2, y)
                    ),
                )
            continue
        left += pitch
        for name, code in ends.items():
            a, b = np.array(list(code), float).reshape(2, 2) * (width, size / 2) + (left, 0)
            way = (b - a) / np.linalg.norm(b - a)
            a, b, step, side = a + gap * way, b - gap * way, thick * way, thick * way[::-1]
            fill(
                int(name not in lit[character]),
                as_floats(
                    np.array([a, a + step + side, b - step + side, b, b - step - side, a + step - side])
                ),
            )
    scale = height / (size + 2 * thick)
    on, off = (
        as_grey(cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)) for each in pictures
    )
    return as_floats(on / 255), as_floats(off / 255)
