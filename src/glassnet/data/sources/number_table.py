"""A CSV file with an example on each row: its label, and its pixels or features."""

import logging
import math
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from glassnet.data.dataset import Dataset
from glassnet.data.sources.arrays import Examples, assemble
from glassnet.data.table import LABEL_HEADINGS, Table, column_named, headings
from glassnet.errors import GlassnetError

log = logging.getLogger("glassnet")

_ROW_NUMBER_HEADINGS = ("", "id", "index", "imageid", "image_id", "unnamed:_0")
_GLANCE = 1000


class Unlabelled(GlassnetError):
    """The table has no column of labels, like a competition's test file."""


def load(tables: dict[str, Table]) -> Dataset:
    """The data set in a file for each split."""
    parts, names = {}, {}
    for split, table in tables.items():
        try:
            parts[split], names[split] = _examples(table)
        except Unlabelled:
            if split == "train":
                raise
            log.warning("%s has no labels, so it is left out.", table.path)
    for split, own in names.items():
        if own != names["train"] and sorted(own) == sorted(names["train"]):
            order = [own.index(name) for name in names["train"]]
            parts[split] = parts[split]._replace(inputs=parts[split].inputs[:, order])
    return assemble(parts)


def _examples(table: Table) -> tuple[Examples, list[str]]:
    """The examples, and the headings of their inputs if the file has any."""
    # From all over the file, since it may be sorted by class.
    rows = [cells for _, cells in table.rows(0, None, len(table.lines) // _GLANCE + 1)]
    header = headings(rows.pop(0)) if _is_header(rows) else []
    start = 1 if header else 0
    if not rows:
        raise GlassnetError(f"{table.path} has a header but no rows. Add a row for each example.")
    width = len(header or rows[0])
    if any(len(cells) != width for cells in rows):
        _explain(table, start, width, [])
    columns = [column for column in range(width) if not header or header[column] not in _ROW_NUMBER_HEADINGS]
    label = column_named(header, LABEL_HEADINGS)
    if label is None:
        label = _find_label(table.path, rows, columns)
    columns = [column for column in columns if column != label]
    for note in [column for column in columns if header and all(_is_word(cells[column]) for cells in rows)]:
        log.warning("%s: the column %r holds words, so it is left out.", table.path, header[note])
        columns.remove(note)

    lines = [line for _, line in table.lines[start:]]
    options: dict[str, Any] = {"delimiter": table.separator, "quotechar": '"', "comments": None}
    try:
        labels = np.strings.strip(np.loadtxt(lines, str, usecols=label, ndmin=1, **options))
        # Where commas do not separate the columns, they are decimal commas.
        numbers = lines if table.separator == "," else [line.replace(",", ".") for line in lines]
        _check_decimal_marks(table, start, columns)
        inputs = np.loadtxt(numbers, np.float32, usecols=columns, ndmin=2, **options)
    except ValueError:
        _explain(table, start, width, columns)
    if len({line.count(table.separator) for line in lines}) > 1 or not np.isfinite(inputs).all():
        _check_rows(table, start, width, columns)
    names, which = np.unique(labels, return_inverse=True)
    values = np.array([_number(name) for name in names], float)[which]
    is_numbered = np.isnan(values).mean() < 0.05
    if (odd := np.isnan(values) if is_numbered else labels == "").any():
        row = int(odd.argmax())
        fault = f"the label {str(labels[row])!r} among numbers" if labels[row] else "no label"
        raise GlassnetError(
            f"{table.path}, line {table.lines[start + row][0]} has {fault}. Mend or remove it."
        )
    examples = Examples(str(table.path), inputs, values if is_numbered else labels)
    return examples, [header[column] for column in columns] if header else []


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and cell.lower() not in ("nan", "inf")


def _check_decimal_marks(table: Table, start: int, columns: list[int]) -> None:
    """Beside decimal commas, 1.200 may well mean twelve hundred."""
    if table.separator == "," or not all(
        any(mark in line for _, line in table.lines[start:]) for mark in ",."
    ):
        return
    cells = [
        (number, row[column]) for number, row in table.rows(start) for column in columns if column < len(row)
    ]
    if any("," in cell for _, cell in cells):
        for number, cell in (entry for entry in cells if "." in entry[1]):
            raise GlassnetError(
                f"{table.path}, line {number}: {cell!r} has a point, and other numbers a decimal comma. "
                "Save it without thousands separators."
            )


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _is_header(rows: list[list[str]]) -> bool:
    words = [sum(_number(cell) is None for cell in cells) for cells in (rows[0], rows[-1])]
    counted = [cell for cell in rows[0] if cell]  # pandas numbers columns that have no names
    is_counting = len(counted) > 4 and counted == [str(column) for column in range(len(counted))]
    is_named = words[0] > words[1] and column_named(headings(rows[0]), LABEL_HEADINGS) is not None
    return words[0] > max(words[1], len(rows[0]) / 2) or words[0] == len(rows[0]) or is_named or is_counting


def _find_label(path: Path, rows: list[list[str]], columns: list[int]) -> int:
    """With no heading to name it, the label is the first or the last column."""
    ends = {column: [_number(cells[column]) for cells in rows] for column in (columns[0], columns[-1])}
    worded = [column for column, values in ends.items() if all(value is None for value in values)]
    if len(worded) == 1:
        return worded[0]
    if len(columns) >= 64 and math.isqrt(len(columns)) ** 2 == len(columns):
        raise Unlabelled(f"{path} has {len(columns)} columns: pixels, but no labels. Add a column 'label'.")
    whole = [column for column, values in ends.items() if all(v is None or v % 1 == 0 for v in values)]
    if len(whole) == 2:
        # A corner pixel is nearly always 0, or else takes many values.
        blank = {column: ends[column].count(0) / len(rows) for column in whole}
        kinds = {column: len(set(ends[column])) for column in whole}
        whole = [
            column for column in whole if blank[column] < 0.9 and kinds[column] <= max(10, len(rows) / 10)
        ]
    if len(whole) != 1:
        raise GlassnetError(
            f"{path} does not show which column holds the labels. Add a header row that calls it 'label'."
        )
    return whole[0]


def _check_rows(table: Table, start: int, width: int, columns: list[int]) -> None:
    for number, cells in table.rows(start):
        if len(cells) != width:
            raise GlassnetError(
                f"{table.path}, line {number} has {len(cells)} values, not {width}. Mend or remove that row."
            )
        for column in columns:
            if _number(cells[column]) is None or (table.separator == "," and "," in cells[column]):
                raise GlassnetError(
                    f"{table.path}, line {number}, column {column + 1}: {cells[column]!r} is not a plain "
                    "number. Write it like 12 or 0.5, or remove that row."
                )


def _explain(table: Table, start: int, width: int, columns: list[int]) -> NoReturn:
    _check_rows(table, start, width, columns)
    raise GlassnetError(f"{table.path} has stray marks among its numbers. Save it again as plain CSV.")
