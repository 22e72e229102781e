"""Gives every mark a place: a table's cell, or a line outside the tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from glassnet.reader.results import Doubt
from glassnet.reader.segment import Segmentation
from glassnet.reader.structure.alignment import lines, middle, phrases, rows_of
from glassnet.reader.structure.cells import Entry, Grid, filled
from glassnet.reader.structure.dewarp import Flat, flattened
from glassnet.reader.structure.mesh import mesh_of
from glassnet.reader.structure.ruling import Frame, frames


@dataclass(frozen=True)
class Layout:
    grids: list[Grid]
    loose: list[Entry]  # in reading order


def lay_out(found: Segmentation, unit: float) -> Layout:
    """`unit` is the usual height of the page's writing."""
    page = flattened(found, unit)
    rest, spare, tables = page.marks, list[Flat](), list[tuple[Frame, Grid]]()

    def without_table(frame: Frame, inside: list[Flat]) -> list[Flat]:
        if not ((mesh := mesh_of(frame, inside)) and (table := filled(mesh, inside))):
            return rest
        tables.append((frame, table[0]))
        spare.extend(table[1])
        taken = set(map(id, inside))
        return [mark for mark in rest if id(mark) not in taken]

    for ruled in frames(page.across, page.down):
        frame = ruled.fitted(rest)
        rest = without_table(frame, [mark for mark in rest if frame.holds(mark)])
    for block in list(_aligned_blocks(rest, [frame for frame, _ in tables])):
        left, top, right, bottom = np.transpose([mark[:4] for mark in block])
        rest = without_table(Frame(left.min(), top.min(), right.max(), bottom.max()), block)

    def reading_order(table: tuple[Frame, Grid]) -> tuple[float, float]:
        centre = (table[0].top + table[0].bottom) / 2
        return min(other.top for other, _ in tables if other.top <= centre <= other.bottom), table[0].left

    crowded = set(map(id, spare))
    loose = [
        Entry(mark.mark, row, column, frozenset([Doubt.CROWDED] * (id(mark) in crowded)))
        for row, line in enumerate(lines(rest + spare), 1)
        for column, mark in enumerate(line, 1)
    ]
    return Layout([grid for _, grid in sorted(tables, key=reading_order)], loose)


def _aligned_blocks(marks: list[Flat], tables: list[Frame]) -> Iterator[list[Flat]]:
    """Runs of lines that have several phrases each, with the headings above them."""
    found = rows_of([mark for mark in marks if mark.is_clear])
    counts, heights = [len(phrases(line)) for line in found], [middle(line) for line in found]
    has_number = [any(mark.is_number for mark in line) for line in found]
    rows = [index for index, count in enumerate(counts) if count > 1 and has_number[index]]
    if len(rows) < 2:
        return
    pitch, runs = float(np.median([heights[b] - heights[a] for a, b in pairwise(rows)])), [rows[:1]]
    for before, index in pairwise(rows):
        above, below = heights[before], heights[index]
        if below - above > 3.3 * pitch or any(above < (t.top + t.bottom) / 2 < below for t in tables):
            runs.append([])
        runs[-1].append(index)
    for first, last in ((run[0], run[-1]) for run in runs if len(run) > 1):
        least = max(2, float(np.median(counts[first : last + 1])) / 2)
        while first and counts[first - 1] >= least and heights[first] - heights[first - 1] < 2 * pitch:
            first -= 1
            if not has_number[first]:
                break
        yield [mark for line in found[first : last + 1] for mark in line]
