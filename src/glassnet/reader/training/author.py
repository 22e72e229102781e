"""Fills places on a composed page with numbers, words and marks."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from random import Random

import cv2
import numpy as np

from glassnet.reader.geometry import Floats, Rect, as_grey
from glassnet.reader.segment import Kind
from glassnet.reader.symbols import UNKNOWN
from glassnet.reader.training import marks, paper, texts
from glassnet.reader.training.ink import Ink
from glassnet.reader.training.lines import Printer, Sources, Writer, redrawn
from glassnet.reader.training.sheet import Ruling, Sheet, Stroke
from glassnet.reader.training.texts import Habit


@dataclass(frozen=True)
class Place:
    """Room for one line. `align` runs from 0 for its left to 1 for its right."""

    left: float
    right: float
    middle: float
    height: float  # of its digits
    align: float = 0.0
    is_dark: bool = False


@dataclass
class Author:
    """One page's printer and writer. The writer is replaced now and then, so that a page shows many hands."""

    sheet: Sheet
    sources: Sources
    printer: Printer
    writer: Writer
    print_tone: float
    pen_tone: float
    grain: Floats | None
    script: str = ""  # the letters of its words, if they are not Latin
    real_share: float = 0.0
    rng: Random = field(init=False)

    def __post_init__(self) -> None:
        self.rng = self.sheet.rng

    @staticmethod
    def of(sheet: Sheet, sources: Sources) -> Author:
        rng = sheet.rng
        return Author(
            sheet,
            sources,
            Printer.any(sources, rng),
            Writer.any(sources, rng),
            rng.triangular(0, 0.6, 0.05),
            rng.triangular(0, 0.68, 0.1),
            paper.pen_grain(rng, sheet.unit) if rng.random() < 0.75 else None,
            rng.choice(texts.OTHER_SCRIPTS[:1] + texts.OTHER_SCRIPTS) if rng.random() < 0.18 else "",
            rng.choice((0, 0, 0, 0.05, 0.5)) * bool(sources.real),
        )

    def number(self, place: Place, habit: Habit, by_hand: bool) -> Rect | None:
        rng = self.rng
        if by_hand and rng.random() < 0.3:
            self.writer = Writer.any(self.sources, rng)
        if by_hand and rng.random() < self.real_share:
            real, label = rng.choice(self.sources.real)
            return self._put(redrawn(real, place.height, rng), place, by_hand, Kind.NUMBER, label)
        text = habit(rng)
        ink = (self.writer if by_hand else self.printer).number(text, place.height)
        return self._put(ink, place, by_hand, Kind.NUMBER, texts.label_of(text))

    def out_of(self, place: Place, most: str, is_filled: bool) -> None:
        """A mark written before a printed /25."""
        tail, rng = self.printer.number(texts.plain(f"/{most}"), place.height * 0.85), self.rng
        if not tail or not (box := self._put(tail, replace(place, align=1), False)):
            return
        label, right = f"/{most}", box.x - box.width / 2 - rng.uniform(0, 0.4) * place.height
        mark = texts.whole(rng, rng.randint(1, len(most)))
        ink = self.writer.number(texts.plain(mark), place.height) if is_filled else None
        if own := self._put(ink, replace(place, right=right, align=1), True):
            box, label = _union([box, own]), mark + label
        self.sheet.note(box, Kind.NUMBER, label, place.is_dark)

    def foreign_number(self, place: Place, digits: str) -> None:
        written = "".join(self.rng.choices(digits, k=self.rng.randint(2, 4)))
        self._put(
            self.rng.choice((self.printer, self.writer)).word(written, place.height), place, True, Kind.MARK
        )

    def words(self, place: Place, by_hand: bool, most: int = 3, numbers: float = 0.04) -> None:
        """As many as fit, up to `most`. A share of them are numbers."""
        rng, room, inks = self.rng, place.right - place.left, list[tuple[Ink, Kind, str]]()
        gap, maker = (
            place.height * rng.uniform(0.35, 0.9 if by_hand else 0.6),
            self.writer if by_hand else self.printer,
        )
        for _ in range(most):
            kind, label, longest = Kind.WORD, UNKNOWN, int(room / place.height * 1.25)
            if (roll := rng.random()) < numbers and most > 1:
                text = texts.number(rng)
                ink, kind, label = maker.number(text, place.height), Kind.NUMBER, texts.label_of(text)
            elif self.script and roll < 0.8:
                count = min(rng.randint(1, 6), max(longest // 2, 1))
                ink = maker.word("".join(rng.choices(self.script, k=count)), place.height)
            else:
                ink = maker.word(texts.code(rng) if roll > 0.95 else texts.word(rng, longest), place.height)
            if ink is None or ink.box.width > room * (1 if inks else 1.2):
                break
            inks.append((ink, kind, label))
            room -= ink.box.width + gap
        left = place.left + (room + gap) * place.align
        for ink, kind, label in inks:
            self._put(ink, replace(place, left=left, right=left + ink.box.width), by_hand, kind, label)
            left += ink.box.width + gap

    def mark(self, place: Place) -> None:
        rng, writer, height, kind = self.rng, self.writer, place.height, self.rng.random()
        if kind < 0.08:
            self._put(
                self.printer.word(rng.choice(texts.PICTOGRAMS + "-\N{EN DASH}\N{EM DASH}"), height),
                place,
                False,
                Kind.MARK,
            )
            return
        if kind < 0.6:
            ink = writer.mark(rng.choice((marks.nothing, marks.doodle))(rng), height)
        elif kind < 0.67:
            ink = writer.mark(marks.filler(rng, rng.randrange(2)), height)
        else:
            ink = writer.crossed_out(height) if kind < 0.88 else writer.tally(height)
        self._put(ink, place, True, Kind.MARK)

    def boxed_digits(self, place: Place, count: int, by_hand: bool = True) -> None:
        """One number, a digit to each of `count` boxes. Boxes before it are empty, or hold fillers."""
        rng, pitch = self.rng, (place.right - place.left) / count
        used = rng.choice((count, count, rng.randint(0, count), rng.randint(1, count)))
        filler = rng.choice((None, None, 0, 1, 2)) if by_hand else None
        start = count - used if filler is not None or rng.random() < 0.5 else 0
        label, boxes, writer = texts.digits(rng, used), [], replace(self.writer, embellishes=0)
        for index in range(count):
            ink = None
            if 0 <= index - start < used:
                ink = (writer if by_hand else self.printer).number(
                    texts.plain(label[index - start]), place.height
                )
            elif filler is not None:
                ink = writer.mark(marks.filler(rng, filler), place.height)
            left = place.left + (index + rng.gauss(0, 0.07) * by_hand) * pitch
            middle = place.middle + rng.gauss(0, 0.06) * place.height * by_hand
            if ink:
                ink = _narrowed(ink, pitch)
                boxes.append(
                    self._put(
                        ink, replace(place, left=left, right=left + pitch, middle=middle, align=0.5), by_hand
                    )
                )
        if found := [box for box in boxes if box]:
            self.sheet.note(
                _union(found), Kind.NUMBER if used else Kind.MARK, label or UNKNOWN, place.is_dark
            )

    def comb(self, left: float, top: float, pitch: float, height: float, count: int, ruling: Ruling) -> None:
        """Boxes or ticks for a digit each. They part no cells."""
        kind, sheet, bottom = self.rng.random(), self.sheet, top + height
        edges = [left + index * pitch for index in range(count + 1)]
        if kind < 0.3:
            for start, end in pairwise(edges):
                sheet.frame(start + 0.07 * pitch, top, end - 0.07 * pitch, bottom, ruling, is_rule=False)
            return
        tick = top if kind < 0.7 else bottom - height * self.rng.uniform(0.15, 0.5)
        for y in (bottom, top) if kind < 0.78 else (bottom,):
            sheet.line((left, y), (edges[-1], y), ruling, is_rule=False)
        for x in edges:
            sheet.line((x, tick), (x, bottom), ruling, is_rule=False)

    def ruling(self) -> Ruling:
        rng = self.rng
        stroke = rng.choices(list(Stroke), (76, 8, 4, 2, 10))[0]
        width = max(self.sheet.unit * min(rng.lognormvariate(-2.8, 0.5), 0.2), 0.6)
        faint = rng.uniform(0.6, 0.9) if stroke == Stroke.SOLID else 0.5
        return Ruling(stroke, width, faint if rng.random() < 0.3 else self.print_tone)

    def _put(
        self, ink: Ink | None, place: Place, by_hand: bool, kind: Kind | None = None, label: str = UNKNOWN
    ) -> Rect | None:
        """Writing that is too wide is narrowed, as people do, and then left out."""
        room, rng = place.right - place.left, self.rng
        if ink is None or ink.box.width > 1.35 * room + 1:
            return None
        ink = _narrowed(ink, room * (rng.uniform(0.95, 1.1) if by_hand else 1) + 1)
        x = place.left + ink.box.width / 2 + (room - ink.box.width) * place.align
        tone = rng.uniform(0.91, 1) if place.is_dark else self.pen_tone if by_hand else self.print_tone
        box = self.sheet.put(ink, x, place.middle - ink.rise, tone, self.grain if by_hand else None)
        if kind is not None:
            self.sheet.note(box, kind, label, place.is_dark, not by_hand)
        return box


def _narrowed(ink: Ink, width: float) -> Ink:
    if (factor := max(width / ink.box.width, 0.75)) >= 1:
        return ink
    rows, columns = ink.picture.shape
    picture = as_grey(
        cv2.resize(ink.picture, (max(round(columns * factor), 1), rows), interpolation=cv2.INTER_AREA)
    )
    return replace(
        ink, picture=picture, box=replace(ink.box, x=ink.box.x * factor, width=ink.box.width * factor)
    )


def _union(boxes: list[Rect]) -> Rect:
    return Rect.around(np.concatenate([box.corners for box in boxes]), 0)
