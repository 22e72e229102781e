"""Whole synthetic lines with their texts, and rows packed with them for training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
from numpy.typing import NDArray

from glassnet.reader.strip import ALPHABET, DIGITS, HEIGHT, NOT_A_NUMBER, Grey
from glassnet.reader.synth import marks, texts
from glassnet.reader.synth.glyphs import Glyph, Hand
from glassnet.reader.synth.paper import Paper
from glassnet.reader.synth.writing import Style, Writing

Line = tuple[Grey, str]  # a strip of (HEIGHT, width), and what it says

ROW_WIDTH = 256
ROW_SYMBOLS = 28


@dataclass(frozen=True)
class Scribe:
    """Writes lines in the hands and fonts that it is given."""

    hands: Sequence[Hand]  # digits only
    shares: Sequence[float]  # how often each is used
    script_fonts: Sequence[Hand]
    print_fonts: Sequence[Hand]
    paper: Paper

    def line(self, rng: Random) -> Line:
        """Any line: mostly numbers, and some of everything that could be mistaken for one."""
        kind = rng.random()
        if kind < 0.875:
            return (self.printed if rng.random() < 0.1 else self.handwritten)(rng, texts.number(rng))
        if kind < 0.887:
            return self.paper.clutter(rng), NOT_A_NUMBER
        writing, text = self._words(rng) if kind < 0.965 else self._doodle(rng)
        return self.paper.wear(rng, *writing.draw()), text

    def printed(self, rng: Random, text: str) -> Line:
        writing = Writing(Style.printed(rng), rng)
        self._type(writing, rng.choice(self.print_fonts), text + "." * (rng.random() < 0.05))
        return self.paper.wear(rng, *writing.draw()), text

    def handwritten(self, rng: Random, text: str) -> Line:
        writing = Writing(Style.handwritten(rng, len(text)), rng)
        self._write(writing, text)
        self._embellish(writing, text)
        return self.paper.wear(rng, *writing.draw()), text

    def _write(self, writing: Writing, text: str) -> None:
        rng, style = writing.rng, writing.style
        hand = rng.choices(self.hands, self.shares)[0]
        habits: dict[str, Glyph] = {}
        joined_zeros = "00" in text and rng.random() < 0.4
        looped_zeros = joined_zeros and text[0] != "0" and style.traced and rng.random() < 0.25
        is_small = text.strip("0") and rng.random() < (0.55 if "00" in text else 0.3)
        zero_size = rng.uniform(0.42, 0.9) if is_small else 1.0
        dwindling = rng.uniform(-0.15, 0.45) / len(text) if len(text) > 2 and rng.random() < 0.3 else 0.0
        zero_drop = (1 - zero_size) * rng.uniform(-0.4, 0.5)
        tails = rng.uniform(0.1, 0.45) if len(text) > 1 and rng.random() < 0.15 else 0.0
        previous, last = "", np.empty((0, 2), np.float32)
        for place, character in enumerate(text):
            if character not in DIGITS:
                (writing.add_point if character in ".," else writing.add)(marks.separator(rng, character))
                previous = ""
                continue
            if character not in habits or rng.random() < 0.5:
                habits[character] = rng.choice(hand[character])
                if style.traced and habits[character].pen > 0.2:  # such a pen may have filled in the loops
                    habits[character] = rng.choice(hand[character])
            if character == "0":
                size, drop = zero_size, zero_drop
            else:  # in older hands these digits hang below the line, and those rise above it
                reach = tails * ((character in "34579") - (character in "68")) * rng.random()
                size, drop = 1 + abs(reach), reach / 2
                if len(text) > 1 and rng.random() < (0.12 if character == "1" or not writing.gaps else 0.02):
                    size *= rng.uniform(1.1, 1.5)
            writing.right += rng.uniform(0.1, 0.6) * (previous != "" and rng.random() < 0.04)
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

    @staticmethod
    def _embellish(writing: Writing, text: str) -> None:
        rng, right = writing.rng, writing.right
        if rng.random() < (0.2 if len(text) > 1 else 0.04):
            for mark in marks.closing_marks(rng):
                writing.add(mark)
        if rng.random() < (0.07 if len(text) > 1 else 0.02):
            y = rng.uniform(0.52, 0.85)
            ends = (
                rng.gauss(0, 0.25),
                y + rng.gauss(0, 0.04),
                right + rng.gauss(0.15, 0.25),
                y + rng.gauss(0, 0.06),
            )
            writing.strokes.append(marks.arc(*ends, rng.gauss(0, 0.04)))
            if rng.random() < 0.6:
                writing.outlines.append(writing.strokes[-1])

        if len(text) <= 2 and writing.right == right and rng.random() < 0.012:
            writing.strokes.append(marks.ring(rng, right))
            writing.outlines.append(writing.strokes[-1])

    @staticmethod
    def _type(writing: Writing, font: Hand, text: str) -> None:
        for character in text:
            writing.add(font.get(character, font["x"])[0])

    def _words(self, rng: Random) -> tuple[Writing, str]:
        """A word, alone or beside another word or a number."""
        printed = rng.random() < 0.45
        font = rng.choice(self.print_fonts if printed else self.script_fonts)
        style = Style.printed(rng) if printed else Style.handwritten(rng, 4)
        writing = Writing(
            replace(style, gap=rng.uniform(0, 0.13) if printed else rng.uniform(-0.08, 0.12), upright=0), rng
        )
        text = ""
        for is_word in rng.choice(((1,), (1,), (1,), (1,), (1, 1), (1, 1), (1, 0), (1, 0), (0, 1))):
            if text:
                writing.right += rng.uniform(0.25, 0.7) * (
                    text == NOT_A_NUMBER == "?" * is_word or rng.random() < 0.8
                )
            part = texts.word(rng) if is_word else texts.number(rng)[:4].rstrip(".,-/:")
            if is_word or printed:
                self._type(writing, font, part + ":" * (is_word and rng.random() < 0.1))
            else:
                self._write(writing, part)
            text += NOT_A_NUMBER if is_word else part
        return writing, text

    def _doodle(self, rng: Random) -> tuple[Writing, str]:
        style = Style.handwritten(rng, 2)
        writing, kind = Writing(replace(style, pen=min(style.pen, 0.11)), rng), rng.random()
        if kind < 0.35:
            self._write(writing, texts.digits(rng, rng.randint(1, 4)))
            crossing = marks.crossing_out(rng, 0.1, writing.right)
            writing.strokes += crossing
            writing.outlines += crossing
            if rng.random() < 0.25:  # and put right
                writing.right += rng.uniform(0.4, 0.8)
                self._write(writing, correction := texts.digits(rng, rng.randint(1, 3)))
                return writing, NOT_A_NUMBER + correction
        elif kind < 0.52:
            for _ in range(rng.choice((1, 1, 1, 2, 3))):
                writing.add(marks.tally(rng), gap=0.25)
        else:
            writing.add(marks.doodle(rng))
        return writing, NOT_A_NUMBER


def pack(next_line: Callable[[], Line], count: int, rng: Random) -> tuple[Grey, NDArray[np.int32]]:
    """Rows of lines set end to end: pictures (count, HEIGHT, ROW_WIDTH, 1) and targets (count, ROW_SYMBOLS).

    Rows of one width waste no work on padding, and give batch norm the same mix of lines at every step.
    Targets count the alphabet from 1, and are padded with -1.
    """
    pictures = np.zeros((count, HEIGHT, ROW_WIDTH, 1), np.uint8)
    targets = np.full((count, ROW_SYMBOLS), -1, np.int32)
    waiting: list[Line] = []
    for picture, target in zip(pictures, targets, strict=True):
        while len(waiting) < 16:
            strip, text = next_line()
            if strip.shape[1] <= ROW_WIDTH and len(text) <= ROW_SYMBOLS:
                waiting.append((strip, text))
        left, symbols, passed_over = 0, "", []
        for strip, text in waiting:
            right = left + strip.shape[1]
            if right > ROW_WIDTH or len(symbols + text) > ROW_SYMBOLS:
                passed_over.append((strip, text))
                continue
            picture[:, left:right, 0] = strip
            left, symbols = (
                right + (rng.randint(3, 7) if rng.random() < 0.9 else rng.randint(8, 32)),
                symbols + text,
            )
        target[: len(symbols)] = [ALPHABET.index(symbol) + 1 for symbol in symbols]
        waiting = passed_over
    return pictures, targets
