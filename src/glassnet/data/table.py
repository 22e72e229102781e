"""CSV files as people save them: any usual separator, a title above the header, blank rows, stray spaces."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from glassnet.data.listing import composed, is_picture_name
from glassnet.errors import GlassnetError

SUFFIXES = (".csv", ".tsv", ".txt")
LABEL_HEADINGS = ("label", "labels", "class", "class_name", "target", "category", "digit", "y", "name")
ASIDE_HEADINGS = (
    *("", "id", "index", "imageid", "image_id", "unnamed:_0"),
    *("note", "notes", "comment", "comments", "remark", "remarks"),
)
MAX_BYTES = 4 * 2**30
_GLANCE = 60
_OPEN_QUOTE = re.compile(r'(?:^|[\t;|,]) *"(?:[^"]|"")*+$')


@dataclass(frozen=True)
class Table:
    """A file whose rows are read as they are needed. `title_lines` stand above the first that fills a row."""

    path: Path
    separator: str
    title_lines: int

    @classmethod
    def read(cls, path: Path) -> Table:
        if path.stat().st_size > MAX_BYTES:
            raise GlassnetError(f"{path} is over {MAX_BYTES >> 30} GB. Save its numbers as .npz.")
        glance = [line for _, line in itertools.islice(_filled_lines(path), _GLANCE)]
        # A comma comes last, since it also appears inside numbers and boxes.
        usual = [
            mark for mark in "\t;|," if sum(len(_cells(line, mark)) > 1 for line in glance) > len(glance) / 2
        ]
        if not usual:
            raise GlassnetError(
                f"{path} has no columns, or only one is filled. Separate them by commas, semicolons or tabs."
            )
        # In a.png,12|34 the bar belongs to the label.
        separator = max(usual, key=lambda mark: any(map(is_picture_name, _cells(glance[-1], mark))))
        widths = [len(_cells(line, separator)) for line in glance]
        width = Counter(widths[::-1]).most_common(1)[0][0]
        start = next(row for row, own in enumerate(widths) if own > width / 2)
        return cls(path, separator, start)

    def lines(self, start: int = 0) -> Iterator[tuple[int, str]]:
        """Each row's line number and its text."""
        return itertools.islice(_filled_lines(self.path), self.title_lines + start, None)

    def rows(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and its cells, without empty ones at the end."""
        for number, line in itertools.islice(self.lines(), start, stop, step):
            yield number, self.cells(line)

    def cells(self, line: str) -> list[str]:
        return _cells(composed(line), self.separator)


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            numbered = enumerate(file, 1)
            for number, line in numbered:
                if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line):
                    line += _rest_of_quoted_cell(numbered, f"{path}, line {number}")
                if line.lstrip(' \t\n,;|"\x1a\xa0') and not line.startswith(("# ", "sep=")):
                    yield number, line
    except UnicodeDecodeError:
        raise GlassnetError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def _rest_of_quoted_cell(numbered: Iterator[tuple[int, str]], place: str) -> str:
    """A spreadsheet's cell may hold line breaks."""
    rest = ""
    for _, line in itertools.islice(numbered, _GLANCE):
        rest += line
        if line.count('"') % 2:
            return rest
    raise GlassnetError(f"{place} opens a quotation mark that is not closed. Close or remove it.")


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
