"""CSV files as people save them: any usual separator, a title above the header, blank rows, stray spaces."""

import csv
import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from glassnet.errors import GlassnetError

SUFFIXES = (".csv", ".tsv", ".txt")
LABEL_HEADINGS = ("label", "labels", "class", "class_name", "target", "category", "digit", "y", "name")
MAX_BYTES = 4 * 2**30
_GLANCE = 60


@dataclass(frozen=True)
class Table:
    """The numbered lines that hold anything, from the first that fills the table's columns."""

    path: Path
    separator: str
    lines: list[tuple[int, str]]

    @classmethod
    def read(cls, path: Path) -> "Table":
        if path.stat().st_size > MAX_BYTES:
            raise GlassnetError(f"{path} is over {MAX_BYTES >> 30} GB. Save its numbers as .npz.")
        try:
            with path.open(encoding="utf-8-sig") as file:
                lines = [
                    (number, unicodedata.normalize("NFC", line.rstrip("\n")))
                    for number, line in enumerate(file, 1)
                    if line.strip(' \t\n,;|"\x1a\xa0') and not line.startswith(("# ", "sep="))
                ]
        except UnicodeDecodeError:
            raise GlassnetError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
        glance = [line for _, line in lines[:_GLANCE]]
        # A comma comes last, since it also appears inside numbers and boxes.
        usual = (
            mark for mark in "\t;|," if sum(len(_cells(line, mark)) > 1 for line in glance) > len(glance) / 2
        )
        if (separator := next(usual, None)) is None:
            raise GlassnetError(f"{path} has no columns. Separate them with commas, semicolons or tabs.")
        widths = [len(_cells(line, separator)) for line in glance]
        width = Counter(widths[::-1]).most_common(1)[0][0]
        start = next(row for row, own in enumerate(widths) if own > width / 2)
        return cls(path, separator, lines[start:])

    def rows(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and its cells, without empty ones at the end."""
        for number, line in itertools.islice(self.lines, start, stop, step):
            yield number, _cells(line, self.separator)


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:  # one enormous cell: this is not the separator
        return [line]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def headings(cells: list[str]) -> list[str]:
    return ["_".join(cell.lower().split()) for cell in cells]


def column_named(header: list[str], choices: tuple[str, ...]) -> int | None:
    """The column of the first of `choices` that is among these `headings`."""
    return next((header.index(choice) for choice in choices if choice in header), None)
