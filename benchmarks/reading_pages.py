"""Composed pages of known content, one maker for each kind of trouble. The tests use them too."""

import io
from collections.abc import Callable
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from glassnet.reader.training import marks, texts
from glassnet.reader.training.glyphs import Hand
from glassnet.reader.training.templates import template_hand


class Composer:
    """A sheet of paper to write on, and a camera."""

    hand: Hand | None = None  # set this to write with other digits than fresh variations of our own forms

    def __init__(self, rng: Random, width: int, height: int) -> None:
        self.rng = rng
        self.digits = self.hand or template_hand(1, np.random.default_rng(rng.getrandbits(32)))
        self.ink = np.zeros((height, width), np.uint8)
        self.pen, self.slant, self.gap = (
            rng.uniform(0.04, 0.1),
            rng.uniform(-0.05, 0.25),
            rng.uniform(0.1, 0.25),
        )

    def write(self, text: str, x: float, y: float, size: float) -> float:
        """Writes `size` pixels high from `x`, centred on `y`, and returns where it ended."""
        for character in text:
            glyph = (
                self.rng.choice(self.digits[character])
                if character.isdigit()
                else marks.separator(self.rng, character)
            )
            points = glyph.points * size
            points[:, 0] -= (self.slant - 0.7 * glyph.slant) * points[:, 1]
            points += (x - points[:, 0].min(), y + self.rng.gauss(0, 0.03 * size))
            self.draw([points[stroke] for stroke in glyph.strokes], self.pen * size)
            x = points[:, 0].max() + (self.gap + self.pen) * size
        return x

    def draw(self, strokes: list, pen: float, tone: int = 255) -> None:
        layer = np.zeros_like(self.ink) if tone < 255 else self.ink
        pixels = [(np.array(stroke) * 8).astype(np.int32) for stroke in strokes]
        cv2.polylines(layer, pixels, False, tone, max(round(pen), 1), cv2.LINE_AA, 3)
        np.maximum(self.ink, layer, out=self.ink)

    def type(self, text: str, x: float, y: float, size: float) -> float:
        page, font = Image.fromarray(self.ink), ImageFont.load_default(size * 1.4)
        ImageDraw.Draw(page).text((x, y), text, 255, font, "lm")
        self.ink = np.array(page)
        return x + font.getlength(text)

    def rule(self, xs: list, ys: list, pen: float, tone: int) -> None:
        height, width = self.ink.shape
        self.draw([[(x, 0), (x, height)] for x in xs] + [[(0, y), (width, y)] for y in ys], pen, tone)

    def fill(self, size: float, pitch: float, rows: int, columns: int) -> str:
        """Rows of numbers in columns, which fill the page's middle."""
        height, width = self.ink.shape
        lines = []
        for row in range(rows):
            numbers = [number(self.rng) for _ in range(columns)]
            for column, text in enumerate(numbers):
                x = width / 2 + (column - columns / 2) * 7.5 * size + size
                self.write(text, x, height / 2 + (row - (rows - 1) / 2) * pitch, size)
            lines.append(" ".join(numbers))
        return "\n".join(lines)

    def photo(
        self, tilt: float = 0, shadow: float = 0, desk: int | None = None, inverted: bool = False
    ) -> Image.Image:
        rng, (height, width) = self.rng, self.ink.shape
        noise = np.random.default_rng(rng.getrandbits(32))
        paper, pen = (225, 222, 212), rng.choice(((20, 20, 25), (30, 45, 140), (170, 40, 40), (95, 95, 95)))
        if inverted:
            paper, pen = (40, 62, 50), (225, 225, 225)
        page = np.float32(paper) + self.ink[..., None] * ((np.float32(pen) - np.float32(paper)) / 255)
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), tilt, 1 if desk is None else 0.8)
        page = cv2.warpAffine(page, turn, (width, height), borderValue=paper if desk is None else (desk,) * 3)
        if shadow:
            y, x = np.indices((height, width), np.float32)
            across = (x - rng.uniform(0.3, 0.7) * width) + (y - height / 2) * rng.uniform(-1, 1)
            page *= (1 - shadow * (0.5 + 0.5 * np.tanh(across / (width * rng.uniform(0.005, 0.1)))))[
                ..., None
            ]
        page = cv2.GaussianBlur(page, (0, 0), rng.uniform(0.5, 0.9))
        page += noise.standard_normal((height, width, 1), np.float32) * rng.uniform(1, 4)
        file = io.BytesIO()
        Image.fromarray(page.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
        return Image.open(file)


def number(rng: Random) -> str:
    whole = str(rng.randrange(10 ** rng.randint(1, 3)))
    return rng.choice((whole, whole, whole, "-" + whole, f"{whole}.{rng.randrange(10)}", "0" + whole))


Made = tuple[Image.Image, str]


def _page(rng: Random) -> tuple[Composer, float, int, int]:
    size, rows, columns = rng.uniform(22, 50), rng.randint(2, 6), rng.randint(1, 3)
    width, height = int(size * (7.5 * columns + 6)), int(size * (2.2 * rows + 2 * columns + 5))
    return Composer(rng, width, height), size, rows, columns


def _plain(**camera: Callable[[Random], float]) -> Callable[[Random], Made]:
    def make(rng: Random) -> Made:
        page, size, rows, columns = _page(rng)
        text = page.fill(size, size * rng.uniform(1.45, 2.2), rows, columns)
        return page.photo(**{name: choose(rng) for name, choose in camera.items()}), text

    return make


def _ruled(squared: bool) -> Callable[[Random], Made]:
    def make(rng: Random) -> Made:
        page, size, rows, columns = _page(rng)
        (height, width), pitch = page.ink.shape, size * rng.uniform(1.6, 2.2)
        step, base = pitch / (1 + squared), height / 2 - (rows - 1) / 2 * pitch + size * rng.uniform(0.5, 0.7)
        xs = np.arange(rng.uniform(0, step), width, step).tolist() if squared else [0.6 * size]
        page.rule(
            xs, np.arange(base % step, height, step).tolist(), 1, rng.randint(50, 130 if squared else 255)
        )
        text = page.fill(size, pitch, rows, columns)
        return page.photo(tilt=rng.uniform(-12, 12), shadow=0.3), text

    return make


def form(rng: Random) -> Made:
    """Printed labels, each with a box, a row of boxes or a line to fill in."""
    size, lines = rng.uniform(26, 44), []
    page = Composer(rng, int(20 * size), int(12 * size))
    for row in range(3):
        x, y, kind = 7 * size, (3 + 3 * row) * size, rng.choice(("box", "comb", "line"))
        page.type(
            rng.choice(("Weight", "Total:", "Amount paid", "Members", "Date of birth")), size, y, 0.55 * size
        )
        top, bottom, right = y - 0.85 * size, y + 0.85 * size, x + 7.5 * size
        frame = [(x, top), (right, top), (right, bottom), (x, bottom), (x, top)]
        page.draw(
            [[(x, y + 0.55 * size), (right, y + 0.55 * size)] if kind == "line" else frame], rng.randint(1, 2)
        )
        if kind == "comb":
            page.draw([[(x + 1.25 * size * i, top), (x + 1.25 * size * i, bottom)] for i in range(1, 6)], 1)
            lines.append(texts.digits(rng, rng.randint(3, 6)))
            for place, digit in enumerate(lines[-1]):
                page.write(digit, x + (1.25 * place + 0.25) * size, y, size)
        else:
            lines.append(number(rng))
            page.write(lines[-1], x + 0.6 * size, y, size)
    return page.photo(tilt=rng.uniform(-4, 4)), "\n".join(lines)


def lone(rng: Random) -> Made:
    """One digit of any size, with any pen."""
    side, digit = rng.choice((100, 300, 900)), texts.digits(rng, 1)
    page, size = Composer(rng, side, side), side * rng.uniform(0.2, 0.8)
    page.pen = max(rng.choice((0.01, 0.03, 0.08, 0.13)), 1.5 / size)
    page.write(digit, (side - 0.8 * size) * rng.uniform(0.3, 0.7), side / 2, size)
    return page.photo(shadow=rng.uniform(0, 0.4)), digit


def punctuated(rng: Random) -> Made:
    """A decimal, a signed number, a date, a time or a phone number."""
    pattern = rng.choice(("0.0", "00,00", "-00", "-0.00", "00/00/00", "0.00.0000", "00:00", "000-0000"))
    text, size = (
        "".join(texts.digits(rng, 1) if place == "0" else place for place in pattern),
        rng.uniform(30, 70),
    )
    page = Composer(rng, int(size * (len(text) + 3)), int(size * 3))
    page.write(text, size, 1.5 * size, size)
    return page.photo(), text


def printed(rng: Random) -> Made:
    size = rng.uniform(13, 36)
    page, lines = Composer(rng, int(24 * size), int(9 * size)), []
    for row in range(3):
        lines.append(rng.choice(("12/03/2024", "09:45", "1,250.00", "555-0142", number(rng), number(rng))))
        page.type(
            f"{rng.choice(('Total', 'Paid on', 'Weight', 'Number'))} {lines[-1]}",
            size,
            (2.5 + 2 * row) * size,
            size,
        )
    return page.photo(tilt=rng.uniform(-3, 3)), "\n".join(lines)


def no_number(rng: Random) -> Made:
    page, kind = Composer(rng, 500, 360), rng.randrange(6)
    if kind == 1:
        page.draw([marks.arc(150, 180, rng.uniform(200, 400), 180 + rng.gauss(0, 5), 3)], 4)
    elif kind == 2:
        page.type(rng.choice(("Hello", "bees", "Solo", "Bill is ill", "cool zoo")), 60, 180, 40)
    elif kind == 3:
        page.rule(list(range(7, 500, 30)), list(range(11, 360, 30)), 1, rng.randint(60, 255))
    elif kind > 3:
        glyph = marks.doodle(rng) if kind == 4 else marks.tally(rng)
        page.draw([glyph.points[stroke] * 90 + (230, 180) for stroke in glyph.strokes], 4)
    return page.photo(tilt=rng.uniform(-5, 5), shadow=rng.uniform(0, 0.5)), ""


KINDS = {
    "columns": _plain(),
    "shadow": _plain(shadow=lambda rng: rng.uniform(0.3, 0.6)),
    "tilted": _plain(tilt=lambda rng: rng.choice((-1, 1)) * rng.uniform(5, 15)),
    "desk": _plain(tilt=lambda rng: rng.uniform(-8, 8), desk=lambda rng: rng.choice((0, 50, 110))),
    "blackboard": _plain(inverted=lambda _: True, shadow=lambda rng: rng.uniform(0, 0.4)),
    "ruled": _ruled(squared=False),
    "squared": _ruled(squared=True),
    "form": form,
    "lone": lone,
    "punctuated": punctuated,
    "printed": printed,
    "no number": no_number,
}
