"""What reading gives."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from itertools import groupby
from typing import Any

type Box = tuple[int, int, int, int]  # left, top, right, bottom in the upright picture


class Doubt(StrEnum):
    """Why a number is not sure. The codes are stable."""

    UNCLEAR = "unclear"
    FAINT = "faint"
    SIGN = "sign"
    CROWDED = "crowded"
    PLACE = "place"
    COLUMN = "column"
    CUT_OFF = "cut-off"
    ORIENTATION = "orientation"
    STRAY = "stray"
    TALLY = "tally"

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Doubt.UNCLEAR: "the writing could be read in another way",
    Doubt.FAINT: "it may be no number, or only part of one",
    Doubt.SIGN: "it has a sign or a letter that may change its value",
    Doubt.CROWDED: "it may be one with the writing beside it, or two numbers",
    Doubt.PLACE: "it may belong in another cell",
    Doubt.COLUMN: "its decimals are unlike those in the rest of its column",
    Doubt.CUT_OFF: "the picture's edge may have cut some of it off",
    Doubt.ORIENTATION: "the page may lie another way up",
    Doubt.STRAY: "it is a lone digit among other things, and may be a letter or a shape",
    Doubt.TALLY: "it is all 1s, and may be a tally",
}


@dataclass(frozen=True)
class Number:
    """One number, as written. `row` and `column` count from 1."""

    text: str
    row: int
    column: int
    box: Box
    confidence: float
    sure: bool
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class Cell:
    """A cell of a table that holds something other than a number. A label is a heading or a name.

    `lines` are a label's lines. Its `text` is empty until `with_labels` has read them.
    """

    row: int
    column: int
    box: Box
    is_label: bool
    lines: tuple[Box, ...] = ()
    text: str = ""
    sure: bool = False


@dataclass(frozen=True)
class Table:
    """Its numbers are those of its page from `first_row` on. A cell with no number is blank or `unread`."""

    first_row: int
    rows: int
    columns: int
    ruled: bool
    unread: tuple[Cell, ...]


@dataclass(frozen=True)
class Page:
    """One page's numbers in reading order. `unread` boxes hold ink that might be a number too."""

    file: str
    page: int
    numbers: tuple[Number, ...]
    unread: tuple[Box, ...] = ()
    tables: tuple[Table, ...] = ()
    turns: int = 0  # the quarter turns, anticlockwise, that set the picture's writing upright
    words: tuple[Box, ...] = ()  # and faint marks: whatever is neither a number, a cell nor unread

    @property
    def unread_cells(self) -> list[Cell]:
        return [cell for table in self.tables for cell in table.unread]

    @property
    def rows(self) -> list[list[Number]]:
        return [list(row) for _, row in groupby(self.numbers, key=lambda number: number.row)]

    @property
    def text(self) -> str:
        return "\n".join(" ".join(number.text for number in row) for row in self.rows)

    @property
    def confidence(self) -> float:
        """That of the least confident number, or 0 if there is none."""
        return min((number.confidence for number in self.numbers), default=0.0)

    @property
    def sure(self) -> bool:
        """Whether there are numbers, each of them is sure, and nothing but labels was left unread."""
        is_whole = not self.unread and all(cell.is_label for cell in self.unread_cells)
        return bool(self.numbers) and is_whole and all(number.sure for number in self.numbers)

    def _repr_html_(self) -> str:
        from glassnet.markup import element, table

        width, rows = max((number.column for number in self.numbers), default=0), []
        for row in self.rows:
            texts = {number.column: number.text + "?" * (not number.sure) for number in row}
            rows.append([row[0].row, *(texts.get(column + 1, "") for column in range(width))])
        caption = (
            f"{self.file or 'A picture'}: {len(self.numbers)} numbers, {'sure' if self.sure else 'to check'}"
        )
        return element("div", element("p", caption), table(["row", *range(1, width + 1)], rows))

    def as_json(self) -> dict[str, Any]:
        numbers = [
            vars(number) | {"confidence": round(number.confidence, 4), "doubts": [*map(str, number.doubts)]}
            for number in self.numbers
        ]
        return {
            "file": self.file,
            "page": self.page,
            "text": self.text,
            "confidence": round(self.confidence, 4),
            "sure": self.sure,
            "numbers": numbers,
        } | ({"tables": [asdict(table) for table in self.tables]} if self.tables else {})
