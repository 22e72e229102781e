"""What each column in a table of numbers is: an input, the label, the split, or none of these."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glassnet.data.columns import places_of
from glassnet.data.listing import natural_order
from glassnet.data.pixel_order import may_be_pixels
from glassnet.data.sources.findings import pass_over
from glassnet.data.sources.names import split_named
from glassnet.data.table import (
    LABEL_HEADINGS,
    SPLIT_HEADINGS,
    Rows,
    Table,
    column_named,
    headings,
    is_aside,
    number_in,
)
from glassnet.errors import GlassnetError

_GLANCE = 300  # rows
_PIXELS_IN_A_CELL = re.compile(r"[\[(\s]*+(?:[-+.\deE]++[\s,;\[\]]++){63}")


class Columns(NamedTuple):
    inputs: list[int]
    label: int | None = None
    split: int | None = None
    is_one_cell: bool = False  # the one input column holds all of a picture's pixels


class Sheet:
    """A table, with its header if it has one, and a sample of its rows."""

    def __init__(self, table: Table) -> None:
        self.table = table
        # From all over the file, since it may be sorted by class.
        rows = [cells for _, cells in table.rows(0, None, sum(1 for _ in table.lines()) // _GLANCE + 1)]
        self.titles = rows.pop(0) if _is_header(rows) else []
        self.header, self.start = _told_apart(headings(self.titles)), int(bool(self.titles))
        if not rows:
            raise GlassnetError(f"{table.path} has a header but no rows. Add a row for each example.")
        self.width = len(self.header or rows[0])
        self._sample = [cells + [""] * (self.width - len(cells)) for cells in rows]

    def names(self, columns: Columns) -> tuple[str, ...]:
        return (
            tuple(self.header[at] for at in columns.inputs) if self.header and not columns.is_one_cell else ()
        )

    def fault(self, row: int, fault: str) -> GlassnetError:
        number, _ = next(self.table.lines(self.start + row))
        return GlassnetError(f"{self.table.path}, line {number} {fault}.")

    def pass_over(self, at: int, why: str) -> None:
        title = self.titles[at] if self.titles else ""
        pass_over(f"the column {title!r}" if title else f"column {at + 1}", why)

    def columns(self, *, has_label: bool = True) -> Columns:
        """Without `has_label`, only a heading makes a column the label."""
        split = next(filter(self._is_split, range(self.width)), None)
        free = [at for at in range(self.width) if at != split]
        is_place = "x" in self.header and self.width > 2  # in x,y,kind the label is not y
        label = column_named(
            self.header, tuple(name for name in LABEL_HEADINGS if name != "y" or not is_place)
        )
        if (
            label is not None
            and self.header[label] == "name"
            and len(self._sample) > 9
            and self._are_distinct(label)
        ):
            label = None
        free = self._without(free, lambda at: bool(self.header) and is_aside(self.header[at]), "ids or notes")
        free = self._without(free, lambda at: at != label and at in self._counting, "a running number")
        cell = next((at for at in free if _PIXELS_IN_A_CELL.match(self._sample[0][at])), None)
        if label is None and has_label:
            label = self._label_among([at for at in free if at != cell], is_alone=cell is not None)
        free = [at for at in free if at != label]
        if cell is not None:
            self._without(free, lambda at: at != cell, "not the pixels")
            return Columns([cell], label, split, is_one_cell=True)
        if self.header:
            free = self._without(
                free, lambda at: all(_is_word(cell) for cell in self._cells(at) if cell), "no numbers"
            )
            free = self._without(free, lambda at: self._repeats_label(at, label), "the label again")
        if not free:
            raise GlassnetError(
                f"{self.table.path} has no columns of numbers beside its labels, and names no pictures "
                "near it. Separate its columns by commas, semicolons or tabs."
            )
        return Columns(self._in_pixel_order(free), label, split)

    def columns_like(self, other: Sheet, theirs: Columns) -> Columns:
        """Those that the training file has: by heading where both have headings, else by place."""
        if self.header and other.header:
            wanted = tuple(other.header[at] for at in theirs.inputs)
            inputs = places_of(wanted, self.header, str(self.table.path))
            rest = ["" if name in wanted else name for name in self.header]
            label = (
                None
                if theirs.label is None
                else column_named(rest, (other.header[theirs.label], *LABEL_HEADINGS))
            )
            return Columns(inputs, label, None, theirs.is_one_cell)
        if self.width == other.width:
            return theirs._replace(split=None)
        if self.width == other.width - 1 and theirs.label is not None:
            return theirs._replace(label=None)
        raise GlassnetError(
            f"{self.table.path} has {self.width} columns, but {other.table.path} has {other.width}. "
            "Give both the same columns, or a header that names them."
        )

    def _cells(self, at: int) -> list[str]:
        return [cells[at] for cells in self._sample]

    def _are_distinct(self, at: int) -> bool:
        return len(set(self._cells(at))) == len(self._sample)

    def _without(self, columns: list[int], is_out: Callable[[int], bool], why: str) -> list[int]:
        out = set(filter(is_out, columns))
        for at in sorted(out):
            self.pass_over(at, why)
        return [at for at in columns if at not in out]

    def _is_split(self, at: int) -> bool:
        if self._sample[0][at][:1].isdigit():
            return False
        splits = {split_named(cell) for cell in self._cells(at) if cell}
        if self.header and self.header[at] in SPLIT_HEADINGS:
            return any(splits)
        return len(splits) > 1 and None not in splits

    @cached_property
    def _counting(self) -> set[int]:
        """The columns that count the rows, perhaps starting again for each class."""
        rows = [cells for _, cells in self.table.rows(self.start, self.start + 50)]
        ends = {*range(min(self.width, 20)), *range(max(self.width - 20, 0), self.width)}
        values = {at: [number_in("".join(cells[at : at + 1])) for cells in rows] for at in ends}
        counting = {
            at
            for at, own in values.items()
            if len(own) > 4 and np.mean(np.diff(np.array(own, float)) == 1) >= 0.8
        }
        # Labels that go round, as 0 to 9 and 0 to 9 again, count too. An id is higher, or else it is named.
        return {at for at in counting if self.header or len(set(values[at])) > min(len(rows) - 1, 26)}

    def _repeats_label(self, at: int, label: int | None) -> bool:
        if label is None or self.header[at] not in LABEL_HEADINGS[:-2]:
            return False
        pairs = set(zip(self._cells(at), self._cells(label), strict=True))
        return len(pairs) == len(dict(pairs)) < len(self._sample)

    def _in_pixel_order(self, columns: list[int]) -> list[int]:
        """Some programs sort the columns as text: pixel1, pixel10, pixel100."""
        names = [self.header[at] for at in columns] if self.header else []
        patterns = {re.sub(r"\d+", "#", name) for name in names}
        if len(patterns) == 1 and patterns.pop().count("#") == 1 and may_be_pixels(len(columns)):
            return sorted(columns, key=lambda at: natural_order(self.header[at]))
        return columns

    def _label_among(self, columns: list[int], is_alone: bool) -> int:
        """With no heading to name it, the label is the first or the last column, remarks aside."""
        path, rows = self.table.path, self._sample
        unclear = GlassnetError(
            f"{path} does not show which column holds the labels. Add a header row that calls it 'label'."
        )
        if len(columns) == 1:
            return columns[0]
        worded = [at for at in columns if all(number_in(cells[at]) is None for cells in rows)]
        if worded:
            numeric = [at for at in columns if at not in worded]
            if len(worded) > 1:  # names that never repeat, or one word throughout, are no classes
                worded = [at for at in worded if 1 < len(set(self._cells(at))) < len(rows)]
            if (
                len(worded) != 1
                or not (numeric or is_alone)
                or (numeric and numeric[0] < worded[0] < numeric[-1])
            ):
                raise unclear
            return worded[0]
        if may_be_pixels(len(columns), [self.header[at] for at in columns] if self.header else ()):
            raise GlassnetError(
                f"{path} has {len(columns)} columns: pixels, but no labels. Add a column 'label'."
            )
        ends = {at: [number_in(cell) for cell in self._cells(at)] for at in (*columns[:1], *columns[-1:])}
        whole = [
            at for at, values in ends.items() if all(value is None or value % 1 == 0 for value in values)
        ]
        if len(whole) == 2:
            # A corner pixel is nearly always 0, or else takes many values.
            most_classes = max(len(rows) / 4, min(10, 0.6 * len(rows)), 3)
            whole = [
                at
                for at in whole
                if ends[at].count(0) < 0.9 * len(rows) and len(set(ends[at])) <= most_classes
            ]
        if len(whole) != 1 or (len(rows) > 5 and self._are_distinct(whole[0])):
            raise unclear
        return whole[0]


def has_pixels_in_a_cell(table: Rows) -> bool:
    """Such a table may also name the files that they came from."""
    rows = itertools.islice(table.rows(), 3)
    return any(_PIXELS_IN_A_CELL.match(cell) for _, cells in rows for cell in cells)


def running_numbers(inputs: NDArray[Any]) -> list[int]:
    """The places whose whole numbers never repeat, and fill their range or only rise."""
    head = inputs[:20].astype(np.float64)
    if len(head) < 20:
        return []
    may_be = (head % 1 == 0).all(axis=0) & np.diff(np.sort(head, axis=0), axis=0).all(axis=0)
    found = []
    for place in np.flatnonzero(may_be).tolist():
        values = inputs[:, place].astype(np.float64)
        is_dense = np.ptp(values) < 1.25 * len(values)
        only_rises = (np.diff(values) > 0).all()
        if (only_rises or is_dense) and (values % 1 == 0).all() and len(np.unique(values)) == len(values):
            found.append(place)
    return found


def _told_apart(header: list[str]) -> list[str]:
    """A heading that comes twice gets a number the second time."""
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        seen[name] += 1
        names.append(f"{name}.{seen[name]}" if name and seen[name] > 1 else name)
    return names


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and cell.lower() not in ("nan", "inf")


def _is_header(rows: list[list[str]]) -> bool:
    words = [sum(number_in(cell) is None for cell in cells) for cells in (rows[0], rows[-1])]
    counted = [
        cell for cell in rows[0] if number_in(cell) is not None
    ]  # pandas numbers columns without names
    is_counting = len(counted) > 4 and counted == [str(column) for column in range(len(counted))]
    is_named = words[0] > words[1] and column_named(headings(rows[0]), LABEL_HEADINGS) is not None
    is_worded = words[0] == len(rows[0]) and not any(map(_PIXELS_IN_A_CELL.match, rows[0]))
    return words[0] > max(words[1], len(rows[0]) / 2) or is_worded or is_named or is_counting
