"""A table's numbers as an array, or the line and the cell that are at fault."""

import itertools
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.sources.number_columns import Columns, Sheet
from glassnet.data.table import number_in
from glassnet.errors import GlassnetError

_BLOCK = 2000  # rows
_AS_SPACES = str.maketrans(dict.fromkeys("[](),;\n", " "))


def parse(sheet: Sheet, columns: Columns) -> tuple[dict[int, NDArray[np.str_]], NDArray[Any]]:
    """The label's and the split's cells (n,) by column, and the inputs (n, values)."""
    separator = sheet.table.separator
    worded = [at for at in (columns.label, columns.split) if at is not None]
    numeric = [] if columns.is_one_cell else columns.inputs
    lines = (line for _, line in sheet.table.lines(sheet.start))
    texts, blocks, lengths = [], [], set[int]()
    try:
        for block in map(list, itertools.batched(lines, _BLOCK, strict=False)):
            lengths.update(line.count(separator) for line in block)
            rows = _parsed(block, separator, worded + ([] if numeric else columns.inputs), numeric)
            texts.append(rows["texts"][:, : len(worded)].astype(str))
            blocks.append(rows["numbers"] if numeric else _pixels(rows["texts"][:, -1]))
        inputs = np.concatenate(blocks)
    except ValueError:
        _check_rows(sheet, columns)
        raise GlassnetError(
            f"{sheet.table.path} has stray marks among its numbers. Save it again as plain CSV."
        ) from None
    if (
        len(lengths) > 1
        or len(sheet.table.cells(block[-1])) > sheet.width
        or not all(np.isfinite(own).all() for own in blocks)
    ):
        _check_rows(sheet, columns)
    _check_decimal_marks(sheet, numeric)
    cells = dict(zip(worded, np.strings.strip(np.concatenate(texts)).T, strict=True))
    is_black_and_white = inputs.dtype == np.uint8 and inputs.max() <= 1
    return cells, inputs.view(bool) if is_black_and_white else inputs


def _parsed(lines: list[str], separator: str, worded: list[int], numeric: list[int]) -> NDArray[Any]:
    def parsed(lines: list[str], kind: type, numeric: list[int]) -> NDArray[Any]:
        row = np.dtype([("texts", object, (len(worded),)), ("numbers", kind, (len(numeric),))])
        delimiter = separator.strip(" ") or None
        return np.loadtxt(
            lines, row, comments=None, delimiter=delimiter, quotechar='"', usecols=worded + numeric, ndmin=1
        )

    with suppress(ValueError):  # pixels parse fastest as bytes
        return parsed(lines, np.uint8, numeric)
    if separator == ",":
        return parsed(lines, np.float32, numeric)
    # Where commas do not separate the columns, they are decimal commas; but not those in a label.
    rows = parsed([line.replace(",", ".") for line in lines], np.float32, numeric)
    if worded:
        rows["texts"] = parsed(lines, np.float32, [])["texts"]
    return rows


def _pixels(cells: NDArray[Any]) -> NDArray[Any]:
    lines = [cell.translate(_AS_SPACES).strip() or "none" for cell in cells]
    with suppress(ValueError):
        return np.loadtxt(lines, np.uint8, comments=None, ndmin=2)
    return np.loadtxt(lines, np.float32, comments=None, ndmin=2)


def _check_rows(sheet: Sheet, columns: Columns) -> None:
    table, first = sheet.table, 0
    may_lack_labels = columns.split is not None  # as its test rows may
    for number, cells in table.rows(sheet.start):
        place = f"{table.path}, line {number}"
        if not max(columns.inputs) < len(cells) <= sheet.width:
            raise GlassnetError(
                f"{place} has {len(cells)} values, not {sheet.width}. Mend or remove that row."
            )
        for at in columns.inputs:
            values = cells[at].translate(_AS_SPACES).split() if columns.is_one_cell else [cells[at]]
            if len(values) != (first := first or len(values)):
                raise GlassnetError(
                    f"{place} has {len(values)} pixels, not {first}. Mend or remove that row."
                )
            for value in values:
                if number_in(value) is None or (table.separator == "," and "," in value):
                    raise GlassnetError(
                        f"{place}, column {at + 1}: {value!r} is not a plain number. "
                        "Write it like 12 or 0.5, or remove that row."
                    )
        if columns.label is not None and columns.label >= len(cells) and not may_lack_labels:
            raise GlassnetError(f"{place} has no label. Mend or remove it.")


def _check_decimal_marks(sheet: Sheet, numeric: list[int]) -> None:
    """Beside decimal commas, 1.200 may well mean twelve hundred."""
    table = sheet.table

    def first_with(mark: str) -> tuple[int, str] | None:
        marked = ((number, table.cells(line)) for number, line in table.lines(sheet.start) if mark in line)
        return next(((number, row[at]) for number, row in marked for at in numeric if mark in row[at]), None)

    if table.separator != "," and first_with(",") and (pointed := first_with(".")):
        raise GlassnetError(
            f"{table.path}, line {pointed[0]}: {pointed[1]!r} has a point, and other numbers a decimal "
            "comma. Save it without thousands separators."
        )
