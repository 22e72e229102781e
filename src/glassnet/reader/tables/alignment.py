"""Finds the rows and columns of a table without rules, from how its words line up."""

from collections import defaultdict
from itertools import product

import numpy as np
from numpy.typing import NDArray

from glassnet.reader.blobs import Blobs
from glassnet.reader.layout import Word, find_words
from glassnet.reader.tables.cells import Place, cut_apart
from glassnet.reader.tables.tracing import Floats

LEAST_ROWS = 3
_MOST_WORDS = 3000


def align(words: list[Word], size: float) -> dict[Place, list[Word]]:
    """The words of each cell, where writing `size` high makes a table; else nothing. Titles are left out."""
    if not 2 * LEAST_ROWS <= len(words) <= _MOST_WORDS:
        return {}
    left, top, right, bottom = np.array([(w.left, w.top, w.right, w.bottom) for w in words]).T / size
    x, y = _centred((left + right) / 2), _centred((top + bottom) / 2)
    rows = _rows((top + bottom) / 2, x, y)
    in_body = _body(rows, left, right)
    if not in_body.any():
        return {}
    columns = _columns(left[in_body], right[in_body], x[in_body], y[in_body], rows[in_body])
    cells: dict[Place, list[Word]] = defaultdict(list)
    row_numbers = np.unique(rows[in_body][columns >= 0])
    for index, column in zip(np.flatnonzero(in_body).tolist(), columns.tolist(), strict=True):
        if column >= 0:
            cells[int(row_numbers.searchsorted(rows[index])), column].append(words[index])
    count, width = len(row_numbers), int(columns.max()) + 1
    is_table = (
        count >= LEAST_ROWS and width >= 2 and len(cells) >= max(0.45 * count * width, 0.7 * len(columns))
    )
    return dict(cells) if is_table else {}


def unstacked(word: Word, found: Blobs, size: float) -> list[Word]:
    """In close rows, a tail can tie a word to those above and below it. This parts them again."""
    middles = np.sort([(b.top + b.bottom) / 2 for b in word.blobs if 0.6 * size < b.height < 1.6 * size])
    rows = np.split(middles, np.flatnonzero(np.diff(middles) > 0.7 * size) + 1)
    if len(rows) < 2:
        return [word]
    centres, groups = np.array([row.mean() for row in rows]), defaultdict(list)
    for blob in word.blobs:
        parts = [blob]
        for y in ((centres[1:] + centres[:-1]) / 2).astype(int).tolist():
            if parts[-1].top + 0.6 * size < y < parts[-1].bottom - 0.6 * size:
                parts[-1:] = cut_apart(parts[-1], found, y=y)
        for part in parts:
            distances = np.abs(centres + 0.1 * size - (part.top + part.bottom) / 2)  # commas hang low
            groups[distances.argmin() if distances.min() < 0.85 * size else -1].append(part)
    return [part for group in groups.values() for part in find_words(group, found.pen)]


def _centred(values: Floats) -> Floats:
    """From -1 to 1."""
    return np.asarray((2 * values - values.min() - values.max()) / max(float(np.ptp(values)), 1))


def _straightened(starts: Floats, ends: Floats, shapes: Floats, reach: float) -> Floats:
    """The shift for each span, a sum of `shapes` (count, spans), that best packs the spans into bands."""
    grain, weights = 0.125, np.zeros(len(shapes))
    for step, pair in product((reach / 5, reach / 15), range(len(shapes) - 1)):
        trials = np.tile(weights, (121, 1))
        trials[:, [0, pair + 1]] += step * (np.indices((11, 11)).reshape(2, -1).T - 5)
        shifts = trials @ shapes
        low = (starts + shifts).min()
        first, last = (((edge + shifts - low) / grain).astype(np.intp) for edge in (starts, ends))
        length = int(last.max()) + 1
        offsets = length * np.arange(len(trials))[:, None]
        opened, closed = (
            np.bincount((edge + offsets).ravel(), minlength=length * len(trials)) for edge in (first, last)
        )
        depth = (opened - closed).cumsum().reshape(len(trials), length)
        weights = trials[(np.sqrt(depth).sum(axis=1) + 0.5 * np.abs(trials).sum(axis=1)).argmin()]
    return np.asarray(weights @ shapes)


def _rows(middles: Floats, x: Floats, y: Floats) -> NDArray[np.intp]:
    """Each word's row. Rows may slope, fan out with perspective, and bend with the page."""
    middles = middles + _straightened(
        middles - 0.3, middles + 0.3, np.array([x, x * y, x * x, x * x * y]), 1.5
    )
    order = middles.argsort()
    rows = np.empty(len(order), np.intp)
    rows[order] = np.cumsum(np.diff(middles[order], prepend=middles[order[0]]) > 0.55)
    return rows


def _body(rows: NDArray[np.intp], left: Floats, right: Floats) -> NDArray[np.bool_]:
    """Whether each word is in the rows from the first to the last that has a wide gap in it."""
    order = np.lexsort((left, rows))
    is_gap = (np.diff(rows[order]) == 0) & (left[order][1:] - right[order][:-1] > 0.9)
    parted = np.unique(rows[order][1:][is_gap])
    if len(parted) < LEAST_ROWS:
        return np.zeros(len(rows), bool)
    # A last row may have only one of its cells filled.
    is_short = np.bincount(rows, right - left)[rows] < 3 * np.median(right - left)
    return np.asarray((rows >= parted[0]) & ((rows <= parted[-1]) | ((rows == parted[-1] + 1) & is_short)))


def _columns(left: Floats, right: Floats, x: Floats, y: Floats, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each word's column, or -1 for a stray beside the table.

    Words that overlap or lie near one another are gathered, nearest first, but never two that stand apart in
    the same row: those are in different columns, however ragged these are.
    """
    shift = _straightened(left, right, np.array([y, x * y]), 3.0)
    left, right = left + shift, right + shift
    order = np.argsort(left + right)
    middles, groups = (left + right)[order] / 2, [[index] for index in order.tolist()]
    gaps = np.diff(middles).tolist()
    cuts = list(range(len(gaps)))
    for cut in np.argsort(gaps).tolist():
        at = cuts.index(cut)
        a, b = np.array(groups[at]), np.array(groups[at + 1])
        apart = (rows[a, None] == rows[b]) & (left[b] - right[a, None] > 0.9)
        shared = len(np.intersect1d(rows[a], rows[b]))
        if (
            apart.sum() <= 0.15 * min(len(a), len(b))
            and left[b].min() - right[a].max() < 2
            and shared <= max(0.5 * min(len(a), len(b)), 1)
        ):
            groups[at] += groups.pop(at + 1)
            del cuts[at]
    while len(groups) > 1 and min(len(groups[0]), len(groups[-1])) < 2:
        groups.pop(0 if len(groups[0]) < 2 else -1)
    columns = np.full(len(order), -1, np.intp)
    for column, group in enumerate(groups):
        columns[group] = column
    return columns
