"""Composed tables: ruled both ways, one way or not at all, with headings, shading and merged cells."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import accumulate, pairwise
from random import Random

from glassnet.reader.training import texts
from glassnet.reader.training.author import Author, Place
from glassnet.reader.training.lines import Printer
from glassnet.reader.training.sheet import Ruling, Stroke
from glassnet.reader.training.texts import Habit


class _Holds(Enum):
    NUMBERS = auto()
    WORDS = auto()
    BOXED_DIGITS = auto()
    OUT_OF = auto()
    FOREIGN_DIGITS = auto()
    MARKS = auto()


@dataclass(frozen=True)
class _Column:
    holds: _Holds
    width: float  # in digit heights
    habit: Habit
    by_hand: bool
    align: float
    blank: float  # the share of its cells
    boxes: int = 0


def compose_table(author: Author, left: float, right: float, top: float) -> float:
    """Returns where it ends."""
    rng, sheet, unit = author.rng, author.sheet, author.sheet.unit
    is_puzzle = rng.random() < 0.12  # a digit to a cell
    pitch = (
        rng.uniform(1.35, 2.5)
        if is_puzzle
        else rng.choice((1.15, 1.35, 1.6, 1.9, 2.6)) * rng.uniform(0.95, 1.35)
    )
    columns = _columns(rng, (right - left) / unit, pitch if is_puzzle else 0)
    xs = list(accumulate((column.width * unit for column in columns), initial=left))
    headings = rng.choice((0, 1, 1, 1, 2))
    heights = [pitch * rng.uniform(0.8, 1.8) for _ in range(headings)] + [pitch] * rng.choice(
        (2, 3, 4, 6, 9, 14, 20)
    )
    ys = list(accumulate((height * unit for height in heights), initial=top))
    has_across, has_down = (
        (True, True) if is_puzzle else rng.choices(((1, 1), (1, 0), (0, 1), (0, 0)), (66, 10, 12, 12))[0]
    )
    shades = _shade(author, xs, ys, headings)
    spans = [_spans(rng, len(columns), 0.3 if row < headings else 0.01) for row in range(len(heights))]
    across = author.ruling()
    down = across if rng.random() < 0.7 else author.ruling()
    if min(min(row) for row in shades) < 0.85 and rng.random() < 0.3:
        across = down = (
            Ruling(Stroke.SOLID, max(across.width, 1), 1.0) if max(map(max, shades)) < 0.9 else down
        )
    heavy, every = (
        replace(across, width=across.width * 1.5 + 0.08 * unit, tone=min(across.tone, 0.3)),
        rng.choice((3, 4, 99, 99, 99)),
    )
    frame = rng.choice((across, across, across, heavy, None))
    for row, y in enumerate(ys if has_across or has_down else ()):
        inner = (
            heavy if row % every == 0 and has_across else across if has_across or row == headings else None
        )
        if ruling := frame if row in (0, len(ys) - 1) else inner:
            sheet.line((xs[0], y), (xs[-1], y), ruling)
    for index, x in enumerate(xs if has_down else ()):
        if ruling := frame if index in (0, len(xs) - 1) else heavy if index % every == 0 else down:
            start = None
            for row, y in enumerate(ys):
                is_ruled = row < len(spans) and (
                    index == len(columns) or any(a == index for a, _ in spans[row])
                )
                if start is not None and not is_ruled:
                    sheet.line((x, start), (x, y), ruling)
                start = (y if start is None else start) if is_ruled else None

    small, sloppy = min(rng.uniform(0.45, 1.05), pitch / 1.45), rng.choice((0.02, 0.05, 0.05, 0.12))
    inset = rng.choice((0, 0.05, 0.1, 0.2, 0.3)) if has_down else 0.4
    divider = rng.choice(
        (
            None,
            replace(down, stroke=Stroke.DOTTED),
            replace(down, width=down.width * 0.6, tone=0.5 + down.tone / 2),
        )
    )
    for row, (y0, y1) in enumerate(pairwise(ys)):
        is_printed_row = rng.random() < 0.1
        if rng.random() < 0.2:
            author.printer = Printer.any(author.sources, rng)
        for first, last in spans[row]:
            column, x0, x1, shade = columns[first], xs[first], xs[last], shades[row][first]
            if not sheet.shows(x0, y0, x1, y1):
                continue
            by_hand = (
                column.by_hand
                and not is_printed_row
                and shade > 0.55
                and not (is_puzzle and rng.random() < 0.35)
            )
            height = unit * (rng.lognormvariate(0, 0.08) if by_hand else 0.95 if is_puzzle else small)
            middle = (y0 + y1) / 2 + by_hand * rng.gauss(sloppy, sloppy) * pitch * unit
            align = min(max(column.align + by_hand * rng.gauss(0, 0.25), 0), 1)
            place = Place(x0 + inset * unit, x1 - inset * unit, middle, height, align, shade < 0.55)
            if row < headings or last - first > 1:
                _heading(author, replace(place, height=small * unit, middle=(y0 + y1) / 2), y1 - y0)
                continue
            if column.holds == _Holds.BOXED_DIGITS:
                place = replace(place, left=x0, right=x1)
                for box in range(1, column.boxes if divider else 0):
                    x = x0 + (x1 - x0) * box / column.boxes
                    sheet.line((x, y0), (x, y1), divider or down, is_rule=False)
            if rng.random() >= column.blank:
                _fill(author, column, place, by_hand)
    return ys[-1]


def _columns(rng: Random, room: float, square: float) -> list[_Column]:
    columns: list[_Column] = []
    by_hand, blank, align = (
        rng.random() < 0.8,
        rng.choice((0, 0, 0.1, 0.3, 0.6)),
        rng.choice((0, 0.5, 0.5, 1)),
    )
    while len(columns) < 2 or sum(column.width for column in columns) < room - 3:
        holds = rng.choices(list(_Holds), (80, 7, 6, 2, 1.5, 3) if columns else (35, 65, 0, 0, 0, 0))[0]
        habit, boxes, own_hand = texts.habit(rng), 0, by_hand != (rng.random() < 0.12)
        if columns and columns[-1].holds == _Holds.NUMBERS and rng.random() < 0.5:
            columns.append(columns[-1])
            continue
        width = (sum(len(part.written) for part in habit(rng)) * rng.uniform(0.6, 0.9) + 0.7) * rng.choice(
            (0.8, 1, 1, 1.3, 1.8)
        )
        if square and (columns or rng.random() < 0.6):
            holds, habit, width, own_hand = (
                _Holds.NUMBERS,
                lambda rng: texts.plain(texts.digits(rng, 1)),
                square * rng.choice((1, 1, 0.8)),
                True,
            )
        elif holds == _Holds.WORDS:
            width, own_hand = rng.uniform(2.5, 10), rng.random() < 0.35
        elif holds == _Holds.BOXED_DIGITS:
            boxes = rng.choice((2, 3, 3, 3, 4, 5))
            width = boxes * rng.uniform(1, 1.9)
        elif holds != _Holds.NUMBERS:
            width = rng.uniform(4.2, 5.5)
        own_align = 0.5 if square else 0 if holds == _Holds.WORDS and rng.random() < 0.6 else align
        columns.append(
            _Column(holds, width, habit, own_hand, own_align, blank * rng.choice((0, 1, 1, 1.6)), boxes)
        )
    return columns


def _spans(rng: Random, count: int, merging: float) -> list[tuple[int, int]]:
    return list(pairwise([0, *(edge for edge in range(1, count) if rng.random() >= merging), count]))


def _shade(author: Author, xs: list[float], ys: list[float], headings: int) -> list[list[float]]:
    """Each cell's tone."""
    rng, sheet, kind = author.rng, author.sheet, author.rng.random()

    def any_tone() -> float:
        return rng.uniform(0.05, 0.54) if rng.random() < 0.5 else rng.uniform(0.65, 0.92)

    tone, rows, columns = any_tone(), range(len(ys) - 1), range(len(xs) - 1)
    if kind < 0.1:
        tones = [[shade] * len(columns) for shade in (any_tone() if rng.random() < 0.45 else 1 for _ in rows)]
    elif kind < 0.15:
        tones = [[tone if rng.random() < 0.2 else 1 for _ in columns] for _ in rows]
    elif kind < 0.22:
        pale, base = rng.uniform(0.7, 0.9), rng.choice((1, 1, 0.88))
        tones = [
            [pale if (row if kind < 0.19 else column) % 2 else base for column in columns] for row in rows
        ]
    else:
        tones = [[tone if row < headings and kind < 0.42 else 1] * len(columns) for row in rows]
    for row in rows:
        for column in columns:
            own, x0, x1, y0, y1 = tones[row][column], xs[column], xs[column + 1], ys[row], ys[row + 1]
            if own < 1:
                sheet.shade(x0, y0, x1, y1, own)
            if abs(own - (tones[row - 1][column] if row else 1)) > 0.07:
                sheet.edge((x0, y0), (x1, y0))
            if abs(own - (tones[row][column - 1] if column else 1)) > 0.07:
                sheet.edge((x0, y0), (x0, y1))
            if own < 0.93 and row == rows[-1]:
                sheet.edge((x0, y1), (x1, y1))
            if own < 0.93 and column == columns[-1]:
                sheet.edge((x1, y0), (x1, y1))
    return tones


def _heading(author: Author, place: Place, room: float) -> None:
    rng = author.rng
    if rng.random() < 0.2:
        count = rng.choice((1, 2, 4))
        author.number(place, lambda rng: texts.plain(texts.whole(rng, count)), by_hand=False)
        return
    lines = rng.randint(1, max(int(room / (1.5 * place.height)), 1))
    for line in range(lines):
        middle = place.middle + (line - (lines - 1) / 2) * 1.5 * place.height
        author.words(
            replace(place, middle=middle), rng.random() < 0.1 and not place.is_dark, rng.randint(1, 3)
        )


def _fill(author: Author, column: _Column, place: Place, by_hand: bool) -> None:
    rng = author.rng
    holds = column.holds
    if holds == _Holds.NUMBERS and by_hand and rng.random() < 0.07:
        holds = rng.choice((_Holds.MARKS, _Holds.MARKS, _Holds.WORDS))
    match holds:
        case _Holds.NUMBERS:
            author.number(place, column.habit, by_hand)
        case _Holds.WORDS:
            author.words(place, by_hand, rng.choice((1, 1, 2, 4)))
        case _Holds.BOXED_DIGITS:
            author.boxed_digits(place, column.boxes, by_hand)
        case _Holds.OUT_OF:
            author.out_of(
                place,
                rng.choice(("5", "10", "12", "15", "20", "25", "30", "40", "50", "100")),
                rng.random() < 0.7,
            )
        case _Holds.FOREIGN_DIGITS:
            author.foreign_number(place, rng.choice(texts.OTHER_DIGITS[:1] * 3 + texts.OTHER_DIGITS))
        case _Holds.MARKS:
            author.mark(place)
