"""Reads a ruled table: its grid decides each cell's row and column."""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glassnet.model import Model
from glassnet.reader.ink import tones
from glassnet.reader.layout import Word
from glassnet.reader.results import Box
from glassnet.reader.strip import Grey
from glassnet.reader.tables.cells import Cells
from glassnet.reader.tables.entries import UNREAD, Contents, Entry, read_cell
from glassnet.reader.tables.grid import Flat, Grid
from glassnet.reader.tables.orientation import leads

Points = NDArray[np.float32]  # (count, 2): x and y


def read_grid(model: Model, image: Image.Image, ink: Grey, grid: Grid) -> tuple[Contents, int] | None:
    """The table in an image that has this ink and grid, and the quarter turns that set it upright.

    It is None if the grid is no table of numbers: a brick wall, squared paper, or a form's boxes.
    """
    if _is_stack_of_boxes(flat := grid.flatten(ink)):
        return None
    cells = Cells.of(flat)
    if not _suits_the_writing(cells, grid) or _is_squared_paper(cells, grid):
        return None
    lead = leads(model, cells.sheet, list(cells.words.values()))
    turns = int(np.argmax(lead))
    turns *= lead[turns] > (1 if turns % 2 else 0.5)  # on its side, a blurred word can pass for a digit
    if turns:
        cells = Cells.of(cells.flat.turned(turns))
    flat, size = cells.flat, image.info["full_size"]
    scale = size[0] / ink.shape[1]
    rows = _used({row for row, _ in cells.words}, len(flat.ys) - 1, flat.is_open[0], flat.is_open[2])
    columns = _used({column for _, column in cells.words}, len(flat.xs) - 1, flat.is_open[3], flat.is_open[1])
    entries = [
        Entry(
            row - rows[0],
            column - columns[0],
            _box(_corners(word, flat) * scale, size),
            read_cell(model, cells.sheet, word, cells.size),
        )
        for (row, column), word in cells.words.items()
    ]
    contents = Contents(entries, len(rows), len(columns), ruled=True)
    if len(rows) < (2 if len(columns) > 1 else 4) or not _is_of_numbers(contents, flat):
        return None
    if headings := _dark_headings(tones(image), flat, rows[0])[columns[0] : columns[-1] + 1]:
        labels = [
            Entry(0, column, _box(corners * scale, size), UNREAD) for column, corners in enumerate(headings)
        ]
        entries = labels + [replace(entry, row=entry.row + 1) for entry in entries]
        contents = replace(contents, entries=entries, rows=len(rows) + 1)
    is_settled = (turns == 0 and max(lead) < 0.15) or lead[turns] - sorted(lead)[-2] > 0.7
    return contents if is_settled else contents.doubted(), turns


def _is_stack_of_boxes(flat: Flat) -> bool:
    """On a form, boxes stand one above another, and their sides stop where a table's rules would run on."""
    sides = flat.ink[:, (flat.xs[:, None] + np.arange(-3, 4)).clip(0, flat.ink.shape[1] - 1)].max(axis=2)
    middles = (
        sides[(2 * top + bottom) // 3 : (top + 2 * bottom) // 3 + 1] for top, bottom in pairwise(flat.ys)
    )
    shades = np.array([middle.mean(axis=0).max() for middle in middles]) - np.median(flat.ink[::9, ::9])
    beside = np.minimum(shades[:-2], shades[2:])
    return bool(np.count_nonzero(shades[1:-1] < 0.2 * beside) >= 0.2 * len(shades))


def _suits_the_writing(cells: Cells, grid: Grid) -> bool:
    """Whether the writing keeps to the cells, a line in each."""
    crowded = sum(
        (min(word.width, word.height) > 2.2 * cells.size and len(word.blobs) > 3) or _is_a_column(word)
        for word in cells.words.values()
    )
    # In tight rows, characters that touch look like one astride a rule.
    keeps_to_cells = cells.astride < (0.3 if grid.has_square_cells else 0.7)
    return len(cells.words) > 1 and keeps_to_cells and crowded < 0.3 * len(cells.words)


def _is_a_column(word: Word) -> bool:
    """Whether one cell's ink is several lines, as where only the columns are ruled."""
    return len(word.blobs) > 3 and word.height > 3.5 * max(blob.height for blob in word.blobs)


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
    clear = sum(
        (entry.verdict.confidence > 0.8) + entry.verdict.sure
        for entry in contents.entries
        if entry.is_number and not entry.is_like_tally
    )
    return clear > 1 and not is_digit_by_digit


def _dark_headings(grey: Grey, flat: Flat, first_row: int) -> list[Points]:
    """Each cell's corners in a band of white on dark above the table, which shows no ink and no rules."""
    top, pitch = flat.ys[first_row], int(np.median(np.diff(flat.ys)))
    start, below = flat.source[:, top], flat.source[:, min(top + pitch, flat.ys[-1])]
    heights = np.arange(-0.8, 3, 0.1)
    xs = np.linspace(flat.xs[0], flat.xs[-1], 42).astype(int)[1:-1]
    x, y = start[:, None, xs] + (start - below)[:, None, xs] * heights[:, None].astype(np.float32)
    samples = cv2.remap(grey, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    shades = np.median(samples / np.maximum(samples[heights < 0].max(axis=0), 1), axis=1)
    is_dark = shades[heights > 0.25] < 0.65
    # A desk or a shadow goes on, or fades; a band ends sharply, with paper beyond it.
    end = int(is_dark.argmin())
    if end < 3 or end + 2 >= len(is_dark) or shades[heights > 0.25][end + 1] < 0.8:
        return []
    above = start + (start - below) * (0.25 + 0.1 * end)
    return [
        np.concatenate([start[:, pair], above[:, pair]], axis=1).T for pair in map(list, pairwise(flat.xs))
    ]


def _corners(word: Word, flat: Flat) -> Points:
    return flat.source[:, [word.top, word.bottom - 1] * 2, [word.left] * 2 + [word.right - 1] * 2].T


def _box(corners: Points, size: tuple[int, int]) -> Box:
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0) + 1
    return (
        max(int(left), 0),
        max(int(top), 0),
        min(math.ceil(right), size[0]),
        min(math.ceil(bottom), size[1]),
    )
