"""The line generator: numbers, words and marks, by hand and in print."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np

from glassnet.reader.geometry import Rect, as_grey
from glassnet.reader.symbols import DIGITS
from glassnet.reader.training import marks, texts
from glassnet.reader.training.glyphs import Glyph, Hand
from glassnet.reader.training.ink import Ink
from glassnet.reader.training.pens import wobbled
from glassnet.reader.training.texts import Part, Role, Text
from glassnet.reader.training.typefaces import Setting, Typeface
from glassnet.reader.training.writing import Style, Writing


@dataclass(frozen=True)
class Sources:
    """Everything that lines are made from."""

    hands: Sequence[Hand]  # digits only
    shares: Sequence[float]  # how often each is used
    script_faces: Sequence[Typeface]
    print_faces: Sequence[Typeface]
    world_faces: Sequence[Typeface] = ()  # with other scripts and pictograms
    real: Sequence[tuple[Ink, str]] = ()  # whole numbers that people wrote

    def face_for(self, written: str, liked: Typeface, rng: Random) -> Typeface | None:
        """`liked` if it has these characters, else another that does."""
        if liked.has(written):
            return liked
        others = rng.sample(self.world_faces, len(self.world_faces))
        return next((face for face in others if face.has(written)), None)


@dataclass(frozen=True)
class Printer:
    sources: Sources
    face: Typeface
    setting: Setting
    rng: Random

    @staticmethod
    def any(sources: Sources, rng: Random) -> Printer:
        return Printer(sources, rng.choice(sources.print_faces), Setting.printed(rng), rng)

    def number(self, text: Text, height: float) -> Ink | None:
        """None if no font has its characters."""
        face = self.sources.face_for("".join(part.written for part in text), self.face, self.rng)
        return face.set(text, height, self.setting) if face else None

    def word(self, written: str, height: float) -> Ink | None:
        return self.number([Part(written, "", Role.LETTERS)], height)


@dataclass(frozen=True)
class Writer:
    sources: Sources
    hand: Hand
    face: Typeface  # for letters
    style: Style
    rng: Random
    embellishes: float  # how often a number gets a closing mark, a line under it or a ring

    @staticmethod
    def any(sources: Sources, rng: Random, length: int = 3) -> Writer:
        hand, face = rng.choices(sources.hands, sources.shares)[0], rng.choice(sources.script_faces)
        return Writer(
            sources, hand, face, Style.handwritten(rng, length), rng, rng.choice((0.1, 0.2, 0.6, 2))
        )

    def number(self, text: Text, height: float) -> Ink | None:
        writing = self._start(len(texts.label_of(text)))
        if not self._write(writing, text):
            return None
        self._embellish(writing, texts.label_of(text))
        return writing.draw(height)

    def word(self, written: str, height: float) -> Ink | None:
        rng, text = self.rng, [Part(written, "", Role.LETTERS)]
        if rng.random() < 0.5 and self.face.has(written):  # with the pen that writes the digits
            writing = self._start(len(written), gap=rng.uniform(-0.06, 0.12), upright=0, traced=True)
            self._write(writing, text)
            return writing.draw(height)
        if not (face := self.sources.face_for(written, self.face, rng)):
            return None
        ink = face.set(text, height, Setting.handwritten(rng))
        return replace(ink, picture=wobbled(ink.picture, height, rng.uniform(0.01, 0.05), rng))

    def mark(self, glyph: Glyph, height: float) -> Ink:
        writing = self._start(2, pen=min(self.style.pen, 0.11))
        writing.add(glyph)
        return writing.draw(height)

    def crossed_out(self, height: float) -> Ink:
        writing = self._start(2, pen=min(self.style.pen, 0.11))
        self._digits(writing, texts.digits(self.rng, self.rng.randint(1, 4)))
        crossing = marks.crossing_out(self.rng, 0.1, writing.right)
        writing.strokes += crossing
        writing.outlines += crossing
        return writing.draw(height)

    def tally(self, height: float) -> Ink:
        writing = self._start(4, pen=min(self.style.pen, 0.11))
        for _ in range(self.rng.choice((1, 1, 2, 3))):
            writing.add(marks.tally(self.rng), gap=0.25)
        return writing.draw(height)

    def _start(self, length: int, **changes: float) -> Writing:
        style = replace(self.style, tilt=self.rng.gauss(0, 0.12 / (0.6 + length**0.8)), **changes)  # type: ignore[arg-type]
        return Writing(style, self.rng)

    def _write(self, writing: Writing, text: Text) -> bool:
        """Whether every character could be written."""
        rng = self.rng
        small = rng.uniform(0.42, 0.62)
        for place, part in enumerate(text):
            if part.role == Role.SPACE:
                writing.right += rng.uniform(0.3, 0.55)
            elif part.role == Role.LETTERS:
                for letter in part.written:
                    face = self.sources.face_for(letter, self.face, rng)
                    if letter == "°":
                        writing.add(marks.separator(rng, letter))
                    elif face:
                        writing.add(face.glyph(letter))
                    else:
                        return False
            elif part.role == Role.PLAIN:
                is_tight = part.written == "/" and place and text[place - 1].role == Role.RAISED
                writing.right -= rng.uniform(0, 0.2) * is_tight
                self._digits(writing, part.written)
                writing.right -= rng.uniform(0, 0.2) * is_tight
            else:
                drop = (1 - small) / 2 + rng.uniform(0, 0.15)
                for digit in part.written:
                    writing.right -= max(self.style.gap - 0.1, 0)
                    writing.add(
                        rng.choice(self.hand[digit]), 0, small, -drop if part.role == Role.RAISED else drop
                    )
        return True

    def _digits(self, writing: Writing, text: str) -> None:
        rng, style = self.rng, writing.style
        habits: dict[str, Glyph] = {}
        joined_zeros = "00" in text and rng.random() < 0.4
        looped_zeros = joined_zeros and text[0] != "0" and style.traced and rng.random() < 0.25
        is_small = text.strip("0") and rng.random() < (0.55 if "00" in text else 0.3)
        zero_size = rng.uniform(0.45, 0.9) if is_small else 1.0
        dwindling = rng.uniform(-0.15, 0.4) / len(text) if len(text) > 2 and rng.random() < 0.3 else 0.0
        zero_drop = (1 - zero_size) * rng.uniform(-0.4 if "00" in text else -0.15, 0.5)
        tails = rng.uniform(0.1, 0.6) if len(text) > 1 and rng.random() < 0.2 else 0.0
        previous, last = "", np.empty((0, 2), np.float32)
        for place, character in enumerate(text):
            if character not in DIGITS:
                is_point = character in ".," + texts.MIDDLE_DOT
                (writing.add_point if is_point else writing.add)(marks.separator(rng, character))
                writing.right += rng.uniform(0.1, 0.45) * (is_point and rng.random() < 0.15)
                writing.right += rng.uniform(0.1, 0.45) * (
                    character == "-" and not place and rng.random() < 0.4
                )
                previous = ""
                continue
            if character not in habits or rng.random() < 0.5:
                habits[character] = rng.choice(self.hand[character])
                if style.traced and habits[character].pen > 0.2:  # such a pen may have filled in the loops
                    habits[character] = rng.choice(self.hand[character])
            if character == "1" and rng.random() < 0.2:  # a bare stroke, which is easily taken for a rule
                habits[character] = marks.stick(rng)
            if character == "0":
                size, drop = zero_size, zero_drop
            else:  # in older hands these digits hang below the line, and those rise above it
                reach = tails * ((character in "34579") - (character in "68")) * rng.random()
                size, drop = 1 + abs(reach), reach / 2
                if len(text) > 1 and rng.random() < (0.12 if character == "1" or not place else 0.02):
                    size *= rng.uniform(1.1, 1.5)
            writing.right += rng.uniform(0.1, 0.45) * (
                previous != "" and rng.random() < (0.2 if previous == "1" else 0.04)
            )
            joined = joined_zeros and previous + character == "00"
            size *= 1 - dwindling * (place - len(text) / 2)
            looped = looped_zeros and character == "0" and "00" in text[place - 1 : place + 2]
            glyph = marks.loop(rng) if looped else habits[character]
            closer = 0 if looped else rng.random() * max(style.gap, 0.05)
            points = writing.add(glyph, -closer * joined, size, drop)
            if joined and looped:
                writing.strokes.append(marks.arc(*last[-1], *points[0]))
            elif joined or (previous and rng.random() < style.joins):
                writing.link(last, points, over_the_top=joined or previous in "05")
            previous, last = character, points

    def _embellish(self, writing: Writing, label: str) -> None:
        rng, right, often = self.rng, writing.right, self.embellishes
        if re.fullmatch(r"\d+([.,]\d{3})*", label) and rng.random() < often * (
            0.2 if len(label) > 1 else 0.05
        ):
            for mark in marks.closing_marks(rng):
                writing.add(mark)
        if rng.random() < often * 0.08:
            y, gauss = rng.uniform(0.52, 1.0), rng.gauss
            ends = gauss(0, 0.25), y + gauss(0, 0.04), right + gauss(0.15, 0.25), y + gauss(0, 0.06)
            writing.strokes.append(marks.arc(*ends, gauss(0, 0.04)))
        if len(label) <= 3 and writing.right == right and rng.random() < often * 0.05:
            writing.strokes.append(marks.ring(rng, right))


def redrawn(ink: Ink, height: float, rng: Random) -> Ink:
    """Real writing as it might have been: at another size and slant, and bent."""
    down = height * rng.uniform(1, 1.3) / ink.box.height
    across, shear = down * rng.lognormvariate(0, 0.15), rng.gauss(0.1, 0.18)
    rows, columns = ink.picture.shape
    size = round((columns + abs(shear) * rows) * across) + 2, round(rows * down) + 2
    matrix = np.array([[across, shear * across, max(-shear, 0) * rows * across], [0, down, 0]])
    source = cv2.GaussianBlur(ink.picture, (0, 0), 0.35 / down) if down < 0.8 else ink.picture
    picture = wobbled(as_grey(cv2.warpAffine(source, matrix, size)), height, rng.uniform(0.005, 0.035), rng)
    left, top, width, rows = cv2.boundingRect(as_grey(picture > 0.35 * picture.max()))
    return Ink(
        as_grey(cv2.normalize(picture, picture, 0, 255, cv2.NORM_MINMAX)),
        Rect.between(left, top, left + width, top + rows),
    )
