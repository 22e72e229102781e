"""What reading gives."""

from dataclasses import dataclass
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
class Page:
    """One page's numbers in reading order. `unread` boxes hold ink that might be a number too."""

    file: str
    page: int
    numbers: tuple[Number, ...]
    unread: tuple[Box, ...] = ()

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
        """Whether there are numbers, each of them is sure, and nothing was left unread."""
        return bool(self.numbers) and not self.unread and all(number.sure for number in self.numbers)

    def as_json(self) -> dict[str, Any]:
        numbers = [vars(number) | {"confidence": round(number.confidence, 4)} for number in self.numbers]
        return {
            "file": self.file,
            "page": self.page,
            "text": self.text,
            "confidence": round(self.confidence, 4),
            "sure": self.sure,
            "numbers": numbers,
        }
