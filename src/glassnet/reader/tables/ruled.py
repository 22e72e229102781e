"""Reads a ruled table: its grid decides each cell's row and column."""

import math
from collections import Counter

import numpy as np

from glassnet.model import Model
from glassnet.reader.layout import Word
from glassnet.reader.results import Box
from glassnet.reader.strip import Grey
from glassnet.reader.tables.cells import Cells
from glassnet.reader.tables.entries import Contents, Entry, read_cell
from glassnet.reader.tables.grid import Flat, Grid
from glassnet.reader.tables.orientation import leads


def read_grid(model: Model, ink: Grey, grid: Grid, size: tuple[int, int]) -> tuple[Contents, int] | None:
    """The table, with its boxes on a picture of `size`, and the quarter turns that set it upright.

    It is None if the grid is no table of numbers: a brick wall, squared paper, or a box for each digit.
    """
    cells = Cells.of(grid.flatten(ink))
    if not _suits_the_writing(cells) or _is_squared_paper(cells, grid):
        return None
    lead = leads(model, cells.sheet, list(cells.words.values()))
    turns = int(np.argmax(lead)) if max(lead) > 0.5 else 0
    if turns:
        cells = Cells.of(cells.flat.turned(turns))
    flat, scale = cells.flat, size[0] / ink.shape[1]
    rows = _used({row for row, _ in cells.words}, len(flat.ys) - 1, flat.is_open[0], flat.is_open[2])
    columns = _used({column for _, column in cells.words}, len(flat.xs) - 1, flat.is_open[3], flat.is_open[1])
    entries = [
        Entry(
            row - rows[0],
            column - columns[0],
            _box(word, flat, scale, size),
            read_cell(model, cells.sheet, word, cells.size),
        )
        for (row, column), word in cells.words.items()
    ]
    contents = Contents(entries, len(rows), len(columns), ruled=True)
    if min(len(rows), len(columns)) < 2 or not _is_of_numbers(contents, flat):
        return None
    is_settled = (turns == 0 and max(lead) < 0.15) or lead[turns] - sorted(lead)[-2] > 0.7
    return contents if is_settled else contents.doubted(), turns


def _suits_the_writing(cells: Cells) -> bool:
    """Whether the writing keeps to the cells, a line in each."""
    crowded = sum(
        min(word.width, word.height) > 2.2 * cells.size and len(word.blobs) > 3
        for word in cells.words.values()
    )
    return len(cells.words) > 1 and cells.astride < 0.3 and crowded < 0.3 * len(cells.words)


def _is_squared_paper(cells: Cells, grid: Grid) -> bool:
    """A table of square cells is filled in to its top or its side; squared paper has a margin."""
    rows, columns = len(cells.flat.ys) - 1, len(cells.flat.xs) - 1
    lines = Counter(line for row, column in cells.words for line in (row, ~column))
    fullest = max(lines[0] / columns, lines[rows - 1] / columns, lines[~0] / rows, lines[-columns] / rows)
    return grid.has_square_cells and fullest < 0.3


def _used(filled: set[int], count: int, starts_open: bool, ends_open: bool) -> range:
    """Beyond the last rule there is one more row or column only if something is written there."""
    return range(int(starts_open and 0 not in filled), count - (ends_open and count - 1 not in filled))


def _is_of_numbers(contents: Contents, flat: Flat) -> bool:
    texts = [
        entry.verdict.text for entry in contents.entries if entry.is_number and entry.verdict.confidence > 0.5
    ]
    are_boxes = np.diff(flat.xs).max() < 1.3 * np.median(np.diff(flat.ys)) and contents.rows < 4
    is_digit_by_digit = are_boxes and sum(len(text) == 1 for text in texts) > 0.8 * len(texts)
    return any(text.strip("1") for text in texts) and not is_digit_by_digit


def _box(word: Word, flat: Flat, scale: float, size: tuple[int, int]) -> Box:
    corners = flat.source[:, [word.top, word.bottom - 1] * 2, [word.left] * 2 + [word.right - 1] * 2].T
    (left, top), (right, bottom) = corners.min(axis=0) * scale, (corners.max(axis=0) + 1) * scale
    return (
        max(int(left), 0),
        max(int(top), 0),
        min(math.ceil(right), size[0]),
        min(math.ceil(bottom), size[1]),
    )
