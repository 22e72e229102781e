"""Print: a font's characters as pictures, set side by side."""

from dataclasses import dataclass, field
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from glassnet.reader.geometry import Grey, Rect, as_grey
from glassnet.reader.training import glyphs
from glassnet.reader.training.glyphs import Glyph
from glassnet.reader.training.ink import Ink
from glassnet.reader.training.texts import Role, Text

SIZE = 40  # pixels of digit height
_NO_CHARACTER = "\uffff"  # a font draws this as it draws whatever it lacks
_ROWS, _BASELINE = 3 * SIZE, 2 * SIZE


@dataclass(frozen=True)
class _Sort:
    picture: Grey
    left: int  # from the pen's place
    top: int  # from the baseline
    advance: float
    is_drawn: bool


@dataclass(eq=False)
class Typeface:
    font: ImageFont.FreeTypeFont
    _sorts: dict[tuple[str, float], _Sort] = field(default_factory=dict)
    _glyphs: dict[str, Glyph] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _, top, _, bottom = self.font.getbbox("H8")
        self.font = self.font.font_variant(size=self.font.size * SIZE / (bottom - top))

    def has(self, text: str) -> bool:
        return all(self._sort(character).is_drawn for character in text.replace(" ", ""))

    def glyph(self, character: str) -> Glyph:
        """The character traced to strokes, at its own height on the line."""
        if character not in self._glyphs:
            sort = self._sort(character)
            bold = cv2.dilate(
                np.pad(sort.picture, 2), np.ones((2, 2), np.uint8)
            )  # or hairlines would be lost
            self._glyphs[character] = glyphs.from_picture(as_grey(bold), 2 - sort.top - SIZE, SIZE)
        return self._glyphs[character]

    def set(self, text: Text, height: float, style: Setting) -> Ink:
        """With digits `height` pixels high."""
        placed, pen = [], float(SIZE)
        for part in text:
            size = {Role.RAISED: style.small, Role.LOWERED: style.small}.get(part.role, 1.0)
            for character in part.written:
                sort = self._sort(character, size)
                rise = round((1 - size + style.lift) * SIZE) if part.role == Role.RAISED else 0
                placed.append((sort, max(round(pen) + sort.left, 0), max(_BASELINE + sort.top - rise, 0)))
                pen += max(sort.advance + style.tracking * SIZE, 0)
        canvas = np.zeros((_ROWS, max(x + sort.picture.shape[1] for sort, x, _ in placed) + SIZE), np.uint8)
        for sort, x, y in placed:
            window = canvas[y : y + sort.picture.shape[0], x : x + sort.picture.shape[1]]
            np.maximum(window, sort.picture[: len(window)], out=window)
        if style.shear:
            lean = np.array([[1, -style.shear, style.shear * (_BASELINE - SIZE / 2)], [0, 1, 0]])
            canvas = as_grey(cv2.warpAffine(canvas, lean, canvas.shape[::-1]))
        left, top, width, rows = cv2.boundingRect(canvas)
        crop = np.pad(canvas[top : top + max(rows, 1), left : left + max(width, 1)], 4)
        if style.weight:
            crop = as_grey(cv2.dilate(crop, np.ones((style.weight + 1,) * 2, np.uint8)))
        across, down = height / SIZE * style.aspect, height / SIZE
        shape = max(round(crop.shape[1] * across), 1), max(round(crop.shape[0] * down), 1)
        picture = as_grey(cv2.resize(crop, shape, interpolation=cv2.INTER_AREA))
        box = Rect(shape[0] / 2, shape[1] / 2, max(width, 1) * across, max(rows, 0.7 * SIZE) * down)
        return Ink(picture, box, (_BASELINE - SIZE / 2 - top - rows / 2) * down)

    def _sort(self, character: str, size: float = 1.0) -> _Sort:
        if (character, size) not in self._sorts:
            font = self.font if size == 1 else self.font.font_variant(size=self.font.size * size)
            left, top, right, bottom = map(int, font.getbbox(character, anchor="ls"))
            page = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
            ImageDraw.Draw(page).text((-left, -top), character, 255, font, "ls")
            picture = np.asarray(page)
            is_missing = character == _NO_CHARACTER or np.array_equal(
                picture, self._sort(_NO_CHARACTER).picture
            )
            is_drawn = bool(picture.max() > 100) and not is_missing
            self._sorts[character, size] = _Sort(picture, left, top, font.getlength(character), is_drawn)
        return self._sorts[character, size]


@dataclass(frozen=True)
class Setting:
    """How one form sets its type. Lengths are in digit heights."""

    aspect: float = 1.0
    tracking: float = 0.0
    shear: float = 0.0
    weight: int = 0
    small: float = 0.6
    lift: float = 0.0

    @staticmethod
    def printed(rng: Random) -> Setting:
        return Setting(
            rng.lognormvariate(-0.02, 0.1),
            rng.choice((0, 0, 0, 0, -0.04, 0.05, 0.15)),
            weight=rng.choice((0, 0, 0, 0, 1, 2)),
            small=rng.choice((0.55, 0.65)),
            lift=rng.uniform(0, 0.12),
        )

    @staticmethod
    def handwritten(rng: Random) -> Setting:
        return Setting(
            rng.lognormvariate(0.08, 0.17),
            rng.uniform(-0.04, 0.05),
            rng.gauss(0.08, 0.18),
            rng.choice((0, 0, 1)),
        )
