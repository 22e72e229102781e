"""What reading gives."""

from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

Box = tuple[int, int, int, int]  # left, top, right, bottom in the upright picture


@dataclass(frozen=True)
class Number:
    """One number, as written. `row` and `column` count from 1."""

    text: str
    row: int
    column: int
    box: Box
    confidence: float
    sure: bool


@dataclass(frozen=True)
class Cell:
    """A cell of a table that holds something other than a number. A label is a heading or a name."""

    row: int
    column: int
    box: Box
    is_label: bool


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

    def as_json(self) -> dict[str, Any]:
        numbers = [vars(number) | {"confidence": round(number.confidence, 4)} for number in self.numbers]
        return {
            "file": self.file,
            "page": self.page,
            "text": self.text,
            "confidence": round(self.confidence, 4),
            "sure": self.sure,
            "numbers": numbers,
        } | ({"tables": [asdict(table) for table in self.tables]} if self.tables else {})
