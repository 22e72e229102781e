"""The one way from a picture to its page: preprocess, segment, structure, recognise, and judge."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from PIL import Image

from glassnet.model import Model
from glassnet.reader.confidence import Evidence, Finding, in_lines, in_table, judge
from glassnet.reader.geometry import Grey, Rect
from glassnet.reader.orientation import upright
from glassnet.reader.preprocess import tones
from glassnet.reader.recogniser import Hypotheses, recognise
from glassnet.reader.results import Box, Cell, Doubt, Number, Page, Table
from glassnet.reader.segment import Kind, segmenter
from glassnet.reader.structure import Entry, Grid, lay_out
from glassnet.reader.survey import segmented, usual_height

_PLAINLY_A_WORD = 0.9


@dataclass(frozen=True)
class Findings:
    """Everything that was found in a picture, before it is put in the picture's own terms."""

    grey: Grey  # upright
    turns: int
    tables: list[tuple[Grid, list[Finding]]]
    loose: list[Finding]

    @property
    def all(self) -> list[Finding]:
        return [finding for _, findings in self.tables for finding in findings] + self.loose


def read_image(model: Model, image: Image.Image, file: str = "", page: int = 1) -> Page:
    """Reads an image from `open_picture` or `open_pages`."""
    return as_page(examine(model, tones(image)), image.info["full_size"], file, page)


def examine(model: Model, picture: Grey) -> Findings:
    way_up = upright(model, picture)
    grey, found = way_up.survey.grey, segmented(way_up.survey)
    layout = lay_out(found, usual_height(found.marks))
    in_tables = [entry for grid in layout.grids for entry in grid.entries]
    entries = in_tables + layout.loose
    wanted = [entry for entry in in_tables if entry.mark.kinds[Kind.WORD - 1] < 1]
    wanted += [
        entry
        for entry in layout.loose
        if len(entries) < 4 or entry.mark.kinds[Kind.WORD - 1] < _PLAINLY_A_WORD
    ]
    answers = dict(
        zip(map(id, wanted), recognise(model, grey, [entry.mark for entry in wanted]), strict=True)
    )
    height, width = grey.shape
    thresholds = model.calibration.threshold, segmenter().calibration.threshold
    page = Evidence(
        *thresholds, way_up.is_sure, (width, height), sum(entry.mark.is_clear for entry in entries)
    )

    def judged(own: list[Entry]) -> list[Finding]:
        return [judge(entry, answers.get(id(entry), Hypotheses({})), page) for entry in own]

    tables = [(grid, in_table(judged(grid.entries), page)) for grid in layout.grids]
    return Findings(grey, way_up.turns, tables, in_lines(judged(layout.loose), bool(tables)))


def as_page(found: Findings, size: tuple[int, int], file: str = "", page: int = 1) -> Page:
    """Tables come first, and each one's rows count on from the last's. Boxes are on a picture of `size`."""

    def box(finding: Finding) -> Box:
        return _box(finding.entry.mark.box, found, size)

    def number(finding: Finding, row: int, column: int) -> Number:
        doubts = tuple(doubt for doubt in Doubt if doubt in finding.doubts)
        return Number(finding.text, row, column, box(finding), finding.confidence, not doubts, doubts)

    numbers, tables, faint, rows = list[Number](), [], list[Box](), 0
    for grid, findings in found.tables:
        numbers += [number(f, rows + f.entry.row, f.entry.column) for f in findings if f.text]
        cells = tuple(
            Cell(
                rows + f.entry.row,
                f.entry.column,
                box(f),
                bool(f.entry.label),
                tuple(_box(line.box, found, size) for line in f.entry.label),
            )
            for f in findings
            if not (f.text or f.is_faint)
        )
        faint += [box(f) for f in findings if f.is_faint]
        tables.append(Table(rows + 1, grid.rows, grid.columns, grid.ruled, cells))
        rows += grid.rows
    for row, (_, line) in enumerate(
        groupby((f for f in found.loose if f.text), lambda f: f.entry.row), rows + 1
    ):
        numbers += [number(finding, row, column) for column, finding in enumerate(line, 1)]
    unread, words = (
        tuple(box(f) for f in found.loose if not f.text and f.is_word == wanted) for wanted in (False, True)
    )
    words += tuple(faint) + tuple(
        _box(mark.box, found, size) for finding in found.all for mark in finding.entry.company
    )
    return Page(file, page, tuple(numbers), unread, tuple(tables), found.turns, words)


def _box(rect: Rect, found: Findings, size: tuple[int, int]) -> Box:
    corners = rect.corners / found.grey.shape[::-1]  # as shares of the upright picture
    for _ in range(found.turns):
        corners = np.stack([1 - corners[:, 1], corners[:, 0]], axis=1)
    (left, top), (right, bottom) = (
        (corners.min(axis=0).clip(0, 1) * size).tolist(),
        (corners.max(axis=0).clip(0, 1) * size).tolist(),
    )
    return int(left), int(top), math.ceil(right), math.ceil(bottom)
