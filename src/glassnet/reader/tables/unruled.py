"""Reads a table without a grid, from the words that were found on its page."""

from dataclasses import replace
from itertools import pairwise
from statistics import median

from glassnet.model import Model
from glassnet.reader.layout import Word, joined
from glassnet.reader.page import Finding, as_page, read_sheet
from glassnet.reader.results import Page
from glassnet.reader.sheet import Sheet
from glassnet.reader.tables.alignment import align, unstacked
from glassnet.reader.tables.cells import Place
from glassnet.reader.tables.entries import Contents, Entry, no_number, read_cell

Size = tuple[int, int]
Survey = tuple[Sheet, list[Finding], list[Word]]


def read_aligned(model: Model, found: Survey, size: Size) -> tuple[Contents, Page] | None:
    """The table and what stands outside it, with boxes on a picture of `size`; None if there is no table."""
    if len(found[1]) < 3 or not found[0].complete:
        return None
    height = median(finding.word.height for finding in found[1])
    strength = median(finding.word.strength for finding in found[1])
    sheet, findings, unread = _row_by_row(model, found, height)
    words = [
        w for w in sheet.words if 0.3 * height < w.height < 2.2 * height and w.strength > 0.45 * strength
    ]
    if not (parts := align(words, height)):
        return None
    cells = {
        place: own[0] if len(own) == 1 else replace(joined(own), loose=True) for place, own in parts.items()
    }
    known = {id(finding.word): finding.verdict for finding in findings if finding.verdict.confidence > 0.5}
    numeric = {blob for word in [*(finding.word for finding in findings), *unread] for blob in word.blobs}
    known |= {
        id(word): no_number(sheet, word)
        for word in cells.values()
        if numeric.isdisjoint(word.blobs) and word.width > word.height
    }
    boxes = as_page(sheet, [], list(cells.values()), size).unread
    entries = [
        Entry(*place, box, known.get(id(word)) or read_cell(model, sheet, word, height))
        for (place, word), box in zip(cells.items(), boxes, strict=True)
    ]
    if not _keeps_the_numbers(entries, parts, findings, height):
        return None
    rows, columns = (1 + max(places) for places in zip(*cells, strict=True))
    taken = {blob for word in cells.values() for blob in word.blobs}
    findings = [finding for finding in findings if taken.isdisjoint(finding.word.blobs)]
    unread = [word for word in unread if taken.isdisjoint(word.blobs)]
    return Contents(entries, rows, columns, ruled=False), as_page(sheet, findings, unread, size)


def _row_by_row(model: Model, found: Survey, height: float) -> Survey:
    """Reads the page again if words of different rows had run together."""
    sheet = found[0]
    if len(sheet.words) < 6 or all(word.height <= 1.8 * height for word in sheet.words):
        return found
    blobs = replace(sheet.blobs, labels=sheet.blobs.labels.copy())
    words = [
        part
        for word in sheet.words
        for part in (unstacked(word, blobs, height) if word.height > 1.8 * height else [word])
    ]
    if len(words) <= len(sheet.words):
        return found
    sheet = replace(sheet, blobs=blobs, words=words)
    return sheet, *read_sheet(model, sheet)


def _keeps_the_numbers(
    entries: list[Entry], parts: dict[Place, list[Word]], findings: list[Finding], height: float
) -> bool:
    """Numbers among words, as on a form or a bill, would be lost in unread cells. `Plot 2` may be a label."""
    clear = {blob for finding in findings if finding.verdict.confidence > 0.9 for blob in finding.word.blobs}
    likely = {blob for finding in findings if finding.verdict.confidence > 0.3 for blob in finding.word.blobs}
    count, lost = sum(entry.is_number for entry in entries), 0
    for entry in entries:
        words = sorted(parts[entry.row, entry.column], key=lambda word: word.left)
        if not entry.is_number and any(not likely.isdisjoint(word.blobs) for word in words):
            if any(after.left - before.right > 1.5 * height for before, after in pairwise(words)):
                return False
            is_clear = any(not clear.isdisjoint(word.blobs) for word in words)
            lost += is_clear and entry.row > 0 and entry.column > 0
    return count >= 0.3 * len(entries) and lost <= 0.1 * count
