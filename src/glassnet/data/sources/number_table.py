"""A CSV file with an example on each row: its label, and its pixels or features."""

import itertools
import logging
import math
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset
from glassnet.data.sources.arrays import Examples, assemble
from glassnet.data.table import ASIDE_HEADINGS, LABEL_HEADINGS, Table, column_named, headings
from glassnet.errors import GlassnetError

log = logging.getLogger("glassnet")

_GLANCE = 300  # rows
_BLOCK = 2000  # rows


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
    rows = [cells for _, cells in table.rows(0, None, sum(1 for _ in table.lines()) // _GLANCE + 1)]
    header = headings(rows.pop(0)) if _is_header(rows) else []
    start = 1 if header else 0
    if not rows:
        raise GlassnetError(f"{table.path} has a header but no rows. Add a row for each example.")
    width = len(header or rows[0])
    columns = [column for column in range(width) if not header or header[column] not in ASIDE_HEADINGS]
    if not columns:
        raise GlassnetError(f"{table.path} has only row numbers and notes. Add a label and its numbers.")
    widths = range(columns[-1] + 1, width + 1)  # notes at the end of a row may be empty
    if any(len(cells) not in widths for cells in rows):
        _explain(table, start, widths, [])
    is_place = "x" in header and len(columns) > 2  # in x,y,kind the label is not y
    label = column_named(header, tuple(name for name in LABEL_HEADINGS if name != "y" or not is_place))
    if label is None:
        label = _find_label(table.path, rows, columns)
        if header:
            log.info("%s: the column %r is taken for the labels.", table.path, header[label])
    columns = [column for column in columns if column != label]
    for note in [column for column in columns if header and all(_is_word(cells[column]) for cells in rows)]:
        log.warning("%s: the column %r holds words, so it is left out.", table.path, header[note])
        columns.remove(note)

    try:
        labels, inputs, is_regular = _parsed(table, start, label, columns)
    except ValueError:
        _explain(table, start, widths, columns)
    if not is_regular:
        _check_rows(table, start, widths, columns)
    _check_decimal_marks(table, start, columns)
    names, which = np.unique(labels, return_inverse=True)
    values = np.array([_number(name) for name in names], float)[which]
    is_numbered = np.isnan(values).mean() < 0.05
    if (odd := np.isnan(values) if is_numbered else labels == "").any():
        row = int(odd.argmax())
        fault = f"the label {str(labels[row])!r} among numbers" if labels[row] else "no label"
        number, _ = next(table.lines(start + row))
        raise GlassnetError(f"{table.path}, line {number} has {fault}. Mend or remove it.")
    examples = Examples(str(table.path), inputs, values if is_numbered else labels)
    return examples, [header[column] for column in columns] if header else []


def _parsed(
    table: Table, start: int, label: int, columns: list[int]
) -> tuple[NDArray[Any], NDArray[Any], bool]:
    """The labels (n,) and inputs (n, columns); and whether all rows are finite and of one length."""
    lines, labels, blocks = (line for _, line in table.lines(start)), [], []
    lengths: set[int] = set()
    while block := list(itertools.islice(lines, _BLOCK)):
        lengths.update(line.count(table.separator) for line in block)
        rows = _parsed_block(block, table.separator, label, columns)
        labels += [name.strip() for name in rows["label"]]
        blocks.append(rows["inputs"])
    inputs = np.concatenate(blocks)
    is_regular = len(lengths) == 1 and all(np.isfinite(block).all() for block in blocks)
    is_black_and_white = inputs.dtype == np.uint8 and inputs.max() <= 1
    return np.array(labels), inputs.view(bool) if is_black_and_white else inputs, is_regular


def _parsed_block(lines: list[str], separator: str, label: int, columns: list[int]) -> NDArray[Any]:
    def parsed(lines: list[str], kind: type, columns: list[int]) -> NDArray[Any]:
        row = np.dtype([("label", object), ("inputs", kind, (len(columns),))])
        return np.loadtxt(
            lines, row, comments=None, delimiter=separator, quotechar='"', usecols=[label, *columns], ndmin=1
        )

    # Pixels parse fastest as bytes. NumPy 2.2 would make a byte of any number, with only a warning.
    with suppress(ValueError), warnings.catch_warnings(action="error", category=DeprecationWarning):
        return parsed(lines, np.uint8, columns)
    if separator == ",":
        return parsed(lines, np.float32, columns)
    # Where commas do not separate the columns, they are decimal commas; but not those in a label.
    rows = parsed([line.replace(",", ".") for line in lines], np.float32, columns)
    rows["label"] = parsed(lines, np.float32, [])["label"]
    return rows


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and cell.lower() not in ("nan", "inf")


def _check_decimal_marks(table: Table, start: int, columns: list[int]) -> None:
    """Beside decimal commas, 1.200 may well mean twelve hundred."""

    def first_with(mark: str) -> tuple[int, str] | None:
        marked = ((number, table.cells(line)) for number, line in table.lines(start) if mark in line)
        return next(((number, row[at]) for number, row in marked for at in columns if mark in row[at]), None)

    if table.separator != "," and first_with(",") and (pointed := first_with(".")):
        raise GlassnetError(
            f"{table.path}, line {pointed[0]}: {pointed[1]!r} has a point, and other numbers a decimal "
            "comma. Save it without thousands separators."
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
    """With no heading to name it, the label is the first or the last column, remarks aside."""
    unclear = f"{path} does not show which column holds the labels. Add a header row that calls it 'label'."
    worded = [column for column in columns if all(_number(cells[column]) is None for cells in rows)]
    if worded:
        numeric = [column for column in columns if column not in worded]
        if len(worded) > 1:  # names that never repeat, or one word throughout, are no classes
            worded = [column for column in worded if 1 < len({cells[column] for cells in rows}) < len(rows)]
        if len(worded) != 1 or not numeric or numeric[0] < worded[0] < numeric[-1]:
            raise GlassnetError(unclear)
        return worded[0]
    ends = {column: [_number(cells[column]) for cells in rows] for column in (columns[0], columns[-1])}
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
        raise GlassnetError(unclear)
    return whole[0]


def _check_rows(table: Table, start: int, widths: range, columns: list[int]) -> None:
    for number, cells in table.rows(start):
        if len(cells) not in widths:
            raise GlassnetError(
                f"{table.path}, line {number} has {len(cells)} values, not {widths[-1]}. "
                "Mend or remove that row."
            )
        for column in columns:
            if _number(cells[column]) is None or (table.separator == "," and "," in cells[column]):
                raise GlassnetError(
                    f"{table.path}, line {number}, column {column + 1}: {cells[column]!r} is not a plain "
                    "number. Write it like 12 or 0.5, or remove that row."
                )


def _explain(table: Table, start: int, widths: range, columns: list[int]) -> NoReturn:
    _check_rows(table, start, widths, columns)
    raise GlassnetError(f"{table.path} has stray marks among its numbers. Save it again as plain CSV.")
