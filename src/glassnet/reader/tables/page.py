"""From one picture to its page, with any tables on it and whichever way up it lies."""

from dataclasses import replace
from itertools import chain

import cv2
import numpy as np
from PIL import Image

from glassnet.model import Model
from glassnet.reader.blobs import usual_height
from glassnet.reader.ink import as_grey, inks_of
from glassnet.reader.layout import Word
from glassnet.reader.page import as_page, read_sheet, survey
from glassnet.reader.results import Number, Page, Table
from glassnet.reader.sheet import Sheet
from glassnet.reader.strip import Grey
from glassnet.reader.tables.entries import Contents
from glassnet.reader.tables.grid import Grid, find_grids
from glassnet.reader.tables.orientation import leads, turned_back
from glassnet.reader.tables.ruled import read_grid
from glassnet.reader.tables.tracing import without_lines
from glassnet.reader.tables.unruled import Size, Survey, read_aligned


def read_image(model: Model, image: Image.Image, file: str = "", page: int = 1) -> Page:
    """Reads an image from `open_picture` or `open_pages`."""
    size, inks = image.info["full_size"], inks_of(image)
    ink = next(inks)
    grids = find_grids(ink)
    if not (found := _ruled_page(model, image, ink, grids)):
        found = _plain_page(model, ink, survey(model, chain([ink], inks)), size)
        # With nothing written in it, a grid is the only thing on its page, and gets a guess.
        extents = [np.ptp(grid.outline, axis=0) * size[0] / ink.shape[1] for grid in grids]
        if len(found.numbers) == 1 and not found.sure:
            box = np.reshape(found.numbers[0].box, (2, 2))
            if any(np.allclose(box[1] - box[0], extent, rtol=0.1) for extent in extents):
                found = replace(found, numbers=())
    return replace(found, file=file, page=page)


def _ruled_page(model: Model, image: Image.Image, ink: Grey, grids: list[Grid]) -> Page | None:
    tables = [(grid, *table) for grid in grids if (table := read_grid(model, image, ink, grid))]
    if not tables:
        return None
    size, turns = image.info["full_size"], max(tables, key=lambda table: len(table[1].entries))[2]
    rest, in_order = ink.copy(), _in_reading_order([grid for grid, _, _ in tables], turns)
    for grid in in_order:
        outline, paper = grid.outline, int(np.median(ink[::9, ::9]))
        cv2.fillPoly(rest, [outline], paper)
        cv2.polylines(rest, [outline], True, paper, round(0.5 * grid.pitch * grid.scale))
    contents = {id(grid): table for grid, table, _ in tables}
    outside = _around_tables(model, _turned(rest, turns), int(ink.max()), size[::-1] if turns % 2 else size)
    return _together([contents[id(grid)] for grid in in_order], _turned_back(outside, turns, size))


def _in_reading_order(grids: list[Grid], turns: int) -> list[Grid]:
    """From the top, and from the left where they stand side by side."""
    points = [(grid.nodes @ (1, 1j)) * (-1j) ** turns for grid in grids]
    tops = [
        min(other.imag.min() for other in points if other.imag.max() > own.imag.mean() > other.imag.min())
        for own in points
    ]
    return [
        grids[index] for index in sorted(range(len(grids)), key=lambda i: (tops[i], points[i].real.min()))
    ]


def _around_tables(model: Model, ink: Grey, darkest: int, size: Size) -> Page:
    """A date above a table or a total below it, but not the desk's grain or the paper's edge."""
    if min(cv2.boundingRect(as_grey(ink > 0.3 * darkest))[2:]) < 8:
        return Page("", 1, ())
    sheet = Sheet.of(ink)
    least = 0.3 * darkest / int(ink.max())
    sheet = replace(sheet, words=[word for word in sheet.words if word.strength > least])
    findings, _ = read_sheet(model, sheet)
    # Out here a lone stroke is more often an edge than a number.
    likely = [f for f in findings if f.verdict.confidence > 0.5 and f.verdict.text.strip("1")]
    return as_page(sheet, likely, [f.word for f in findings if f.verdict.sure and f not in likely], size)


def _plain_page(model: Model, ink: Grey, found: Survey, size: Size) -> Page:
    for clear in (_without_faint_scraps, _without_bent_rules):
        cleared = clear(ink, found[0])
        if cleared is not None and _clear_digits(other := survey(model, [cleared])) > _clear_digits(found):
            ink, found = cleared, other
    turns = _likely_turns(model, found)
    if turns:
        other = survey(model, [_turned(ink, turns)])
        turns *= _clear_digits(other) > max(1.3 * _clear_digits(found) + 3, 0.3 * len(other[0].words))
        found = other if turns else found
    upright = size[::-1] if turns % 2 else size
    table = read_aligned(model, found, upright)
    return _turned_back(_together([table[0]], table[1]) if table else as_page(*found, upright), turns, size)


def _without_faint_scraps(ink: Grey, sheet: Sheet) -> Grey | None:
    """Where scraps of faint ruling have tied numbers together, the ink that is darker than they are."""
    scraps = [blob.strength for word in sheet.words if word.is_tangle for blob in word.blobs]
    if len(scraps) < 8 or (strength := float(np.median(scraps))) > 0.6:
        return None
    paper = sheet.blobs.paper
    floor = round(paper + 1.1 * strength * (int(sheet.ink.max()) - paper))
    return as_grey(np.maximum(ink, floor) - floor)


def _without_bent_rules(ink: Grey, sheet: Sheet) -> Grey | None:
    """Where rules that are not parallel outlasted the levelling, the ink without them."""
    blobs = sheet.blobs.all
    if len(blobs) < 12 or not sheet.complete:
        return None
    length = 8 * float(np.quantile([blob.height for blob in blobs], 0.75))
    is_ruled = any(max(blob.width, blob.height) > length and blob.height > 7 for blob in blobs)
    return without_lines(ink, length) if is_ruled else None


def _likely_turns(model: Model, found: Survey) -> int:
    """Only a page with a fair amount on it, that read poorly, is tried other ways up."""
    sheet, findings, unread = found
    clear = sum(finding.verdict.confidence > 0.9 for finding in findings)
    if len(sheet.words) < 4 or len(findings + unread) < 3 or clear >= 0.7 * len(findings + unread):
        return 0
    doubtful = {id(word) for word in [*(f.word for f in findings if f.verdict.confidence <= 0.9), *unread]}
    in_lines = sum(word.width > 1.5 * word.height and id(word) not in doubtful for word in sheet.words)
    if in_lines > 0.6 * len(sheet.words) or not sheet.complete:  # prose that lies level, or no writing at all
        return 0
    size = usual_height(sheet.blobs.all)
    characters = [
        Word.of(b)
        for b in sheet.blobs.all
        if 0.4 * size < min(b.width, b.height) and max(b.width, b.height) < 4 * size
    ]
    if len(characters) < 8 or min(sheet.size) < 5 * size:
        return 0
    lead = leads(model, sheet, characters)
    return int(np.argmax(lead)) if max(lead) > 0.5 else 0


def _clear_digits(found: Survey) -> int:
    """Rings and sticks do not count: letters and rules give those any way up."""
    clear = "".join(finding.verdict.text for finding in found[1] if finding.verdict.confidence > 0.95)
    return sum(digit in "23456789" for digit in clear)


def _together(contents: list[Contents], outside: Page) -> Page:
    """Tables come first, so that a page's rows are its first table's; then what stands outside them."""
    numbers: list[Number] = []
    tables: list[Table] = []
    rows = 0
    for one in contents:
        own, table = one.placed(rows + 1)
        numbers, tables, rows = numbers + own, [*tables, table], rows + table.rows
    numbers += [replace(number, row=rows + number.row) for number in outside.numbers]
    return replace(outside, numbers=tuple(numbers), tables=tuple(tables))


def _turned(ink: Grey, turns: int) -> Grey:
    return np.ascontiguousarray(np.rot90(ink, turns))


def _turned_back(page: Page, turns: int, size: Size) -> Page:
    """A page that was read after so many turns, with its boxes on the picture as it is."""
    if not turns:
        return page
    tables = (
        replace(
            table,
            unread=tuple(replace(cell, box=turned_back(cell.box, turns, size)) for cell in table.unread),
        )
        for table in page.tables
    )
    return replace(
        page,
        numbers=tuple(replace(number, box=turned_back(number.box, turns, size)) for number in page.numbers),
        unread=tuple(turned_back(box, turns, size) for box in page.unread),
        tables=tuple(tables),
        turns=turns,
    )
