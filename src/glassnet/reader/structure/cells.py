"""What stands in each cell of a table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

from glassnet.reader.results import Doubt
from glassnet.reader.segment import Kind, Mark
from glassnet.reader.structure.alignment import are_two, lines
from glassnet.reader.structure.dewarp import Flat
from glassnet.reader.structure.mesh import Mesh

_GAPS = 0.9, 1.3, 2.2  # in heights, the widest inside one number, beside none, one or two lone digits


@dataclass(frozen=True)
class Entry:
    """What stands in one place. Rows and columns count from 1."""

    mark: Mark
    row: int
    column: int
    doubts: frozenset[Doubt] = frozenset()
    label: tuple[Mark, ...] = ()  # its lines, if it stands among headings or names
    company: tuple[Mark, ...] = ()  # what else is in its cell


@dataclass(frozen=True)
class Grid:
    rows: int
    columns: int
    ruled: bool
    entries: list[Entry]


def filled(mesh: Mesh, marks: list[Flat]) -> tuple[Grid, list[Flat]] | None:
    """The table, if it is one, and the numbers for which its cells have no room."""
    cells = defaultdict(list)
    for mark in marks:
        for part in _parted(mark, [mesh.frame.left, *mesh.ruled_xs, mesh.frame.right]):
            cells[mesh.cell_of(part)].append(part)
    wordy = {
        place for place, own in cells.items() if any(m.is_clear and m.mark.kind == Kind.WORD for m in own)
    }
    counted = {place for place, own in cells.items() if place not in wordy and any(m.is_number for m in own)}
    rows, columns = len(mesh.ys) + 1, len(mesh.xs) + 1
    # Without rules it takes a column of numbers, since the gaps in prose line up by chance.
    longest = max(Counter(column for _, column in counted).values(), default=0)
    is_aligned = (
        rows > 2 and columns > 1 and len(cells) >= 0.45 * rows * columns and longest >= max(0.4 * rows, 2)
    )
    if not (counted and rows * columns > 2 if mesh.is_ruled else is_aligned):
        return None

    heading_rows, heading_columns = (
        Counter(place[axis] for place in wordy) - Counter(place[axis] for place in counted) for axis in (0, 1)
    )
    entries, spare = [], []
    for (row, column), own in sorted(cells.items()):
        label: tuple[Mark, ...] = ()
        if row in heading_rows or column in heading_columns:
            label = tuple(reduce(Flat.joined, line).mark for line in lines(own))
        is_apart = any(are_two(a, b) and not b.is_narrow for line in lines(own) for a, b in pairwise(line))
        if label and (row, column) in wordy and not is_apart:
            entries.append(
                Entry(replace(reduce(Mark.joined, label), kinds=(0, 1, 0)), row, column, label=label)
            )
            continue
        main, *others = found = _contents(own)
        company = [mark for mark in own if not any(each.covers(mark) for each in found)]
        pieces = sum(not mark.is_narrow for mark in own if mark.is_clear and main.covers(mark))
        doubts = {
            Doubt.CROWDED: bool(others) or pieces > 1 or any(mark.is_clear for mark in company),
            Doubt.PLACE: _straddles(main, mesh) or row >= mesh.first_guess,
        }
        named = frozenset(doubt for doubt, holds in doubts.items() if holds)
        label = label if main.mark.kind != Kind.MARK else ()  # a tally or a dash is no heading
        entries.append(Entry(main.mark, row, column, named, label, tuple(mark.mark for mark in company)))
        spare += others
    return Grid(rows, columns, mesh.is_ruled, entries), spare


def _parted(mark: Flat, xs: list[float]) -> Iterator[Flat]:
    """A number that fills much of the cells on both sides of a rule is two that touch."""
    for before, at, after in zip(xs, xs[1:], xs[2:], strict=False) if mark.is_number else ():
        is_into_both = at - mark.left > 0.3 * (at - before) and mark.right - at > 0.3 * (after - at)
        if is_into_both and mark.width > 0.85 * (after - before) / 2:
            first, mark = mark.split(at)
            yield first
    yield mark


def _contents(marks: Sequence[Flat]) -> list[Flat]:
    """What a cell says, and then any other numbers in it."""
    clear = [mark for mark in marks if mark.is_clear] or marks
    runs: list[list[Flat]] = []
    # A dash or a scrap beside a number may be its sign, or one of its digits.
    for line in lines([mark for mark in marks if mark.mark.kind != Kind.WORD or not mark.is_clear]):
        runs.append(line[:1])
        for before, mark in pairwise(line):
            widest = _GAPS[before.is_narrow + mark.is_narrow] * max(before.height, mark.height)
            is_crossed_out = any(m.mark.kind == Kind.MARK and not m.is_narrow for m in (before, mark))
            if mark.left - before.right > widest or is_crossed_out:
                runs.append([])
            runs[-1].append(mark)
    numbers = [
        reduce(Flat.joined, run)
        for run in runs
        if any(m.mark.kind == Kind.NUMBER and m in clear for m in run)
    ]
    return sorted(numbers, key=lambda mark: -mark.width * mark.height * mark.mark.strength) or [
        reduce(Flat.joined, clear)
    ]


def _straddles(mark: Flat, mesh: Mesh) -> bool:
    """Whether much of it lies in the next cell, or a line runs through it."""
    near = [rule for rule in mesh.frame.across if abs(rule.at - mark.y) < 0.25 * mark.height]
    runs_through = sum(rule.end - rule.start for rule in near) > (mesh.frame.right - mesh.frame.left) / 2
    reach = min(0.3 * mark.width, 0.6 * mark.height)
    is_across = any(min(x - mark.left, mark.right - x) > reach for x in mesh.xs)
    return is_across or runs_through or any(abs(y - mark.y) < 0.2 * mark.height for y in mesh.ys)
