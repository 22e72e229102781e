"""Where a table's rows and columns part: at its rules, and where it has none, at the gaps in its writing."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from glassnet.reader.structure.alignment import are_two, gutters, middle, rows_of
from glassnet.reader.structure.dewarp import Flat, Rule
from glassnet.reader.structure.ruling import Frame, partings

_RULED = 0.4  # a rule parts cells if it runs past this share of the numbers


@dataclass(frozen=True)
class Mesh:
    """`xs` and `ys` are the partings inside the frame. Rows and columns count from 1."""

    frame: Frame
    xs: list[float]
    ys: list[float]
    ruled_xs: list[float]
    is_ruled: bool
    first_guess: float  # the first row that was only guessed to be one, and so may have shifted the rest

    def cell_of(self, mark: Flat) -> tuple[int, int]:
        return bisect(self.ys, mark.y) + 1, bisect(self.xs, mark.x) + 1


def mesh_of(frame: Frame, marks: list[Flat]) -> Mesh | None:
    numbers, clear = [mark for mark in marks if mark.is_number], [mark for mark in marks if mark.is_clear]
    if not numbers:
        return None
    ruled_ys = _ruled(frame.across, frame.top, frame.bottom, [m.x for m in numbers], [m.y for m in clear])
    ruled_xs = _ruled(frame.down, frame.left, frame.right, [m.y for m in numbers], [m.x for m in clear])
    if (frame.across or frame.down) and not (ruled_xs or ruled_ys):
        return None  # a page's border, with no table of its own
    guessed = _unruled_rows(clear, frame.top, ruled_ys, frame.bottom)
    ys = sorted(ruled_ys + guessed)
    xs = sorted(ruled_xs + _unruled_columns(clear, ys, ruled_xs))
    is_ruled = bool(ruled_ys and (ruled_xs or (len(frame.down) > 1 and not xs)))
    # Rows without rules are evenly spaced. One that is much narrower may be half of another.
    heights = {row: b - a for row, (a, b) in enumerate(pairwise(ys), 2) if a in guessed or b in guessed}
    usual = float(np.median([*heights.values()])) if heights else 0
    first_guess = min((row for row, height in heights.items() if height < 0.7 * usual), default=np.inf)
    return Mesh(frame, xs, ys, ruled_xs, is_ruled, first_guess)


def _ruled(
    rules: Sequence[Rule], start: float, end: float, along: list[float], written: list[float]
) -> list[float]:
    """The partings that rules make. `written` is where the marks stand, between `start` and `end`."""
    places = [at for at, share in partings(rules, start, end, along) if share >= _RULED]
    # A line through a row of writing strikes it out.
    places = [at for at in places if sum(abs(place - at) < 0.2 for place in written) < 3]
    kept, usual = places[:1], float(np.median(np.diff(places))) if len(places) > 2 else 0
    for at in places[1:]:
        # Two rules with a narrow, empty space between them are a double rule, or a fold beside one.
        if at - kept[-1] < min(0.55 * usual, 1.3) and not any(kept[-1] < place < at for place in written):
            kept[-1] = (kept[-1] + at) / 2
        else:
            kept.append(at)
    # Where other rules merely stick out past the last one, and nothing is written, there are no cells.
    is_open = [all(abs(rule.at - edge) > 0.7 for rule in rules) for edge in (start, end)]
    return [
        at
        for at in kept
        if not (is_open[0] and at == kept[0] < min(written))
        and not (is_open[1] and at == kept[-1] > max(written))
    ]


def _unruled_rows(marks: list[Flat], top: float, ys: list[float], bottom: float) -> list[float]:
    """Partings between the lines of any band that holds several rows of numbers."""
    found, heights = [], np.diff([top, *ys, bottom])
    for index, band in groupby(sorted(marks, key=lambda mark: mark.y), lambda mark: bisect(ys, mark.y)):
        if len(ys) > 2 and heights[index] < 1.6 * np.quantile(heights, 0.3):
            continue
        own = rows_of(list(band))
        counts = [count for line in own if (count := sum(mark.is_number for mark in line)) >= 0.4 * len(line)]
        most, second, third = [*sorted(counts, reverse=True), 0, 0, 0][:3]
        # A heading of two lines is one row, and a correction above a number is no row.
        if not ys or third or second >= max(2, 0.5 * most) or (second and len(ys) < 3):
            found += [(middle(above) + middle(below)) / 2 for above, below in pairwise(own)]
    return found


def _unruled_columns(marks: list[Flat], ys: list[float], xs: list[float]) -> list[float]:
    """Partings down any band that holds several columns."""
    with_numbers, found = {bisect(ys, mark.y) for mark in marks if mark.is_number}, []
    body = sorted((mark for mark in marks if bisect(ys, mark.y) in with_numbers), key=lambda mark: mark.x)
    for _, band in groupby(body, lambda mark: bisect(xs, mark.x)):
        rows = defaultdict(list)
        for mark in sorted(band):
            rows[bisect(ys, mark.y)].append(mark)
        for cut in gutters(list(rows.values())):
            # Between rules it takes more: spaced digits are one number, and spaced words one name.
            parted = sum(a.x < cut < b.x and are_two(a, b) for row in rows.values() for a, b in pairwise(row))
            if not xs or parted >= max(3, 0.4 * len(rows)):
                found.append(cut)
    return found
