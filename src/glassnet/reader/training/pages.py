"""Composed pages: documents, loose writing, single cropped numbers, displays, and photos of nothing."""

import math
from dataclasses import replace
from random import Random

import cv2
import numpy as np

from glassnet.reader.geometry import Rect, as_floats, as_grey
from glassnet.reader.segment import Kind
from glassnet.reader.training import camera, paper, texts
from glassnet.reader.training.author import Author, Place
from glassnet.reader.training.camera import Photo
from glassnet.reader.training.lines import Printer, Sources, Writer
from glassnet.reader.training.sheet import Sheet, Stroke
from glassnet.reader.training.tables import compose_table


def page(sources: Sources, rng: Random, unit: float, width: float, height: float) -> Photo:
    """Part of a page, `width` by `height` digit heights, with digits about `unit` pixels high."""
    sheet, kind = _blank(rng, unit, width, height), rng.random()
    if kind < 0.04:
        sheet.tones = paper.scenery(rng, sheet.tones.shape, unit)
        return camera.photograph(sheet)
    author = Author.of(sheet, sources)
    is_loose = kind < 0.2
    if is_loose and rng.random() < 0.15:
        author.grain = None
        _loose_writing(author)
        return camera.screenshot(sheet)
    if rng.random() < (0.4 if is_loose else 0.06):
        paper.exercise_book(sheet)
    (_loose_writing if is_loose else _document)(author)
    _wear(author)
    return camera.photograph(sheet)


def single(sources: Sources, rng: Random, unit: float) -> Photo:
    """One number or mark, in a picture not much larger: a drawing, a cell or a cheque's amount."""
    sheet, kind = _blank(rng, unit, 17, 8), rng.random()
    if kind < 0.07:
        return _display(sheet, sources)
    author, is_drawn = Author.of(sheet, sources), kind < 0.38
    habit = texts.habit(rng) if rng.random() < 0.55 else texts.amount
    if rng.random() < (0.5 if is_drawn else 0.18):
        habit = lambda rng: texts.plain(texts.digits(rng, 1))  # noqa: E731
    author.writer = Writer.any(sources, rng, len(texts.label_of(habit(rng))))
    author.grain, author.real_share = (None, 0) if is_drawn else (author.grain, author.real_share)
    place, what = Place(2.5 * unit, 14.5 * unit, 4 * unit, unit, 0.5), rng.random()
    if what < 0.92:
        author.number(place, habit, by_hand=what < 0.86)
    elif what < 0.96:
        author.mark(place)
    else:
        author.words(place, rng.random() < 0.7, 1)
    if not sheet.items:
        return single(sources, rng, unit)
    box = sheet.items[0].box
    reach = rng.choice((0.08, 0.3, 0.3, 0.7, 1.3, 2.4)) * unit
    low = box.corners[0] - [reach * rng.uniform(-0.1, 1.3), reach * rng.uniform(-0.1, 1)]
    high = box.corners[2] + [reach * rng.uniform(-0.1, 1.3), reach * rng.uniform(-0.1, 1)]
    if box.width < box.height and rng.random() < 0.6:  # a square, as data sets of digits have
        low[0], high[0] = box.x - (high[1] - low[1]) / 2, box.x + (high[1] - low[1]) / 2
    (left, top), (right, bottom) = low.clip(0).astype(int).tolist(), np.ceil(high).astype(int).tolist()
    if not is_drawn:
        _borders(author, left, top, right, bottom, box)
    sheet.tones = sheet.tones[top : max(bottom, top + 4), left : max(right, left + 4)].copy()
    sheet.items = [replace(item, box=item.box.moved(-left, -top)) for item in sheet.items]
    sheet.rules = [replace(rule, points=rule.points - as_floats([left, top])) for rule in sheet.rules]
    if is_drawn:
        return camera.screenshot(sheet)
    if rng.random() < 0.45:
        paper.security_pattern(sheet, author.pen_tone)
    elif rng.random() < 0.15:
        paper.exercise_book(sheet)
    if rng.random() < 0.15:
        paper.specks(sheet)
    return camera.photograph(sheet, is_cropped=True)


def _blank(rng: Random, unit: float, width: float, height: float) -> Sheet:
    return Sheet(np.ones((math.ceil(height * unit), math.ceil(width * unit)), np.float32), unit, rng)


def _borders(author: Author, left: int, top: int, right: int, bottom: int, box: Rect) -> None:
    """Some of a cell's rules, a scan's black margin, and bits of the neighbours."""
    rng, sheet, unit, ruling = author.rng, author.sheet, author.sheet.unit, author.ruling()
    often, slack = rng.choice((0, 0.3, 0.8)), rng.choice((0.2, 0.2, 0.7)) * unit
    first, last = box.x - box.width / 2, box.x + box.width / 2
    for x in (min(left + rng.uniform(0, slack), first), max(right - rng.uniform(0, slack), last)):
        if rng.random() < often:
            sheet.line((x, 0), (x, sheet.height), ruling)
    for y in (top + rng.uniform(0, slack), bottom - rng.uniform(0, slack)):
        if rng.random() < often:
            sheet.line((0, y), (sheet.width, y), ruling)
    if rng.random() < 0.12:
        edge = rng.uniform(0.2, 0.9) * unit
        start, end = (0, first - edge) if rng.random() < 0.6 else (last + edge, sheet.width)
        sheet.shade(start, 0, end, sheet.height, rng.uniform(0, 0.2))
    for y in (box.y - rng.uniform(1.4, 3) * unit, box.y + rng.uniform(1.4, 3) * unit):
        if rng.random() < 0.12:
            author.words(Place(first - unit, sheet.width, y, unit * rng.uniform(0.4, 1)), rng.random() < 0.5)


def _display(sheet: Sheet, sources: Sources) -> Photo:
    rng, unit = sheet.rng, sheet.unit
    label = "-" * (rng.random() < 0.1) + texts.whole(rng, rng.randint(1, 3))
    label += rng.choice(
        (
            "",
            "." + texts.digits(rng, rng.randint(1, 3)),
            "." + texts.digits(rng, 1),
            ":" + texts.digits(rng, 2),
        )
    )
    lit, unlit = paper.seven_segments(" " * rng.randint(0, 2) + label, round(unit), rng)
    is_bright, pad = rng.random() < 0.5, round(rng.uniform(0.05, 0.6) * unit)
    glass, ink = (
        (rng.uniform(0, 0.2), rng.uniform(0.4, 1))
        if is_bright
        else (rng.uniform(0.45, 0.85), rng.uniform(0, 0.2))
    )
    tones = np.pad(
        glass + (ink - glass) * (lit + unlit * rng.choice((0, rng.uniform(0, 0.15)))),
        pad,
        constant_values=glass,
    )
    border = [(round(rng.uniform(0.05, 2) * unit), round(rng.uniform(0.05, 2) * unit)) for _ in range(2)]
    sheet.tones = as_floats(
        np.pad(np.pad(tones, 2, constant_values=rng.random()), border, constant_values=rng.uniform(0.1, 1))
    )
    left, top, width, height = cv2.boundingRect(as_grey(lit > 0.3))
    box = Rect.between(left, top, left + width, top + height).moved(
        border[1][0] + pad + 2, border[0][0] + pad + 2
    )
    sheet.note(box, Kind.NUMBER, label, is_bright)
    if border[0][1] > unit and sheet.tones[-1, 0] > 0.6:
        Author.of(sheet, sources).words(
            Place(unit / 2, sheet.width - unit / 2, sheet.height - 0.5 * unit, 0.3 * unit, 0.5), False
        )
    return camera.photograph(sheet, is_cropped=True)


def _document(author: Author) -> None:
    """Blocks down one or two columns. The page may go on past the picture's edges."""
    rng, sheet, unit = author.rng, author.sheet, author.sheet.unit
    left, right = rng.uniform(-4, 3) * unit, sheet.width + rng.uniform(-3, 4) * unit
    middle, gap = sheet.width * rng.uniform(0.35, 0.65), rng.uniform(0.5, 2.5) * unit
    has_tables = rng.random() < 0.88
    for x0, x1 in (
        ((left, middle - 4 * unit), (middle + gap, right)) if rng.random() < 0.15 else ((left, right),)
    ):
        y = rng.uniform(-5, 2) * unit
        while y < sheet.height:
            block = rng.choices((compose_table, _prose, _fields, _figure), (55 * has_tables, 20, 18, 7))[0]
            y = block(author, x0, x1, y) + rng.uniform(0.4, 2) * unit


def _prose(author: Author, left: float, right: float, top: float) -> float:
    rng, by_hand = author.rng, author.rng.random() < 0.3
    height = author.sheet.unit * rng.choice((0.45, 0.6, 0.8, 1, 1.5)) * rng.uniform(0.85, 1.2)
    spacing, align = rng.uniform(1.55, 2.2), rng.choice((0, 0, 0.5))
    author.printer = Printer.any(author.sources, rng)
    for _ in range(rng.choice((1, 1, 2, 3))):
        if top + height > 0 and top < author.sheet.height:
            author.words(
                Place(left, right, top + height / 2, height, align), by_hand, rng.randint(1, 10), 0.08
            )
        top += spacing * height
    return top


def _fields(author: Author, left: float, right: float, top: float) -> float:
    """A form's labels, each with a line, a box or a comb for its answer."""
    rng, sheet, unit, ruling = author.rng, author.sheet, author.sheet.unit, author.ruling()
    for _ in range(rng.randint(1, 3)):
        x, height = left, rng.uniform(1.35, 2.1) * unit
        while x < right - 7 * unit and top < sheet.height:
            start, kind = x + rng.uniform(3, 6) * unit, rng.random()
            author.words(
                Place(
                    x, start - 0.3 * unit, top + height / 2, unit * rng.uniform(0.5, 0.9), rng.choice((0, 1))
                ),
                False,
            )
            count, pitch = rng.randint(2, 9), rng.uniform(0.95, 1.7) * unit
            end = start + (count * pitch if kind < 0.4 else rng.uniform(3, 9) * unit)
            place = Place(start, end, top + height / 2, unit)
            if kind < 0.4:
                author.comb(start, top, pitch, height, count, replace(ruling, stroke=Stroke.SOLID))
                author.boxed_digits(place, count, rng.random() < 0.9)
            else:
                if kind < 0.6:
                    sheet.frame(start, top, end, top + height, ruling)
                else:
                    y = top + height / 2 + rng.uniform(0.25, 0.7) * unit
                    sheet.line(
                        (start, y),
                        (end, y),
                        rng.choice((ruling, replace(ruling, stroke=Stroke.DOTTED, tone=0.2))),
                    )
                place = replace(place, left=start + 0.2 * unit, align=rng.random() ** 2)
                if rng.random() < 0.6:
                    author.number(place, texts.number, rng.random() < 0.85)
                elif rng.random() < 0.7:
                    author.words(place, by_hand=True)
            x = end + rng.uniform(0.7, 4) * unit
        top += height + rng.uniform(0.3, 1.3) * unit
    return top


def _figure(author: Author, left: float, right: float, top: float) -> float:
    rng, unit = author.rng, author.sheet.unit
    height = round(rng.uniform(1.2, 6) * unit)
    while left < right and rng.random() < 0.8:
        width = round(height * rng.choice((1, 1, rng.uniform(0.7, 3))))
        author.sheet.overlay(paper.figure(rng, width, height, unit), left, top, rng.uniform(0.6, 1))
        left += width + rng.uniform(0.5, 8) * unit
    return top + height


def _loose_writing(author: Author) -> None:
    """Rows of numbers with no table, or numbers of all sizes all over."""
    rng, sheet, unit = author.rng, author.sheet, author.sheet.unit
    habit, spread = rng.choice((texts.number, texts.habit(rng))), rng.choice((0.05, 0.1, 0.35))
    gaps, words = rng.choice(((0.9, 1.5), (1, 3), (2, 8))), rng.choice((0, 0, 0.15, 0.5))
    y, spacing = rng.uniform(0.8, 3) * unit, rng.choice((1.05, 1.3, 1.8, 3))
    while y < sheet.height:
        x, slope = rng.uniform(0.2, 2) * unit, rng.gauss(0, 0.015)
        while x < sheet.width - unit:
            count = len(sheet.items)
            place = Place(
                x,
                x + 12 * unit,
                y + slope * x + rng.gauss(0, spread) * unit,
                unit * rng.lognormvariate(0, spread),
            )
            if rng.random() < words:
                author.words(place, True, 1)
            elif rng.random() < 0.05:
                author.mark(place)
            else:
                author.number(place, habit, by_hand=True)
            x += sum(item.box.width for item in sheet.items[count:]) + rng.uniform(*gaps) * unit
        y += (spacing + 4 * spread) * unit


def _wear(author: Author) -> None:
    rng, sheet, unit = author.rng, author.sheet, author.sheet.unit
    if rng.random() < 0.08:
        back = replace(sheet, tones=np.ones_like(sheet.tones), items=[], rules=[])
        rng.choice((_document, _loose_writing))(Author.of(back, author.sources))
        paper.show_through(sheet, back.tones)
    if rng.random() < 0.05:
        paper.security_pattern(sheet, author.pen_tone)
    if rng.random() < 0.07:  # a watermark, over and over
        side = round(rng.uniform(2, 9) * unit)
        mark, strength = (
            rng.choice((paper.stamp(rng, side, unit), paper.figure(rng, side, side, unit))),
            rng.uniform(0.1, 0.25),
        )
        for top in range(0, sheet.height, round(1.3 * side)):
            for left in range(0, sheet.width, round(1.5 * side)):
                sheet.overlay(mark, left, top, strength)
    if rng.random() < 0.08:
        stamp = paper.stamp(rng, round(rng.uniform(4, 9) * unit), unit)
        sheet.overlay(
            stamp, rng.uniform(-unit, sheet.width), rng.uniform(-unit, sheet.height), rng.uniform(0.2, 0.6)
        )
    if rng.random() < 0.25:
        paper.specks(sheet)
