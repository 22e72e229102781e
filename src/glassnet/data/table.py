"""Tables as people save them: any usual separator, a title above the header, blank rows, stray spaces."""

import csv
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from glassnet.data.listing import composed, is_picture_name
from glassnet.errors import GlassnetError

SUFFIXES = (".csv", ".tsv", ".txt")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
LABEL_HEADINGS = (  # the first that a table has is its label
    *("label", "labels", "label_name", "class", "class_name", "classname", "class_label", "target"),
    *("category", "category_name", "digit", "species", "breed", "diagnosis", "dx", "emotion"),
    *("label_id", "class_id", "classid", "category_id", "y", "name"),
)
SPLIT_HEADINGS = ("split", "set", "subset", "usage", "data_set", "partition", "phase")
MAX_BYTES = 4 * 2**30

_ASIDE = re.compile(
    r"|#|index|idx|row|row_?names?|no\.?|nr\.?|s\.?_?no\.?|(row|serial|sample)_(no\.?|number)|unnamed:_\d+"
    r"|(.*_|image|row)?id|id_.*|notes?|comments?|remarks?"
)
_NO_DATA = re.compile(r"(?i)submission|readme|licen[cs]e|requirements")
# A column of names is too little like prose to tell more code pages apart, or to be judged by its messiness.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GLANCE = 60
_OPEN_QUOTE = re.compile(r'(?:^|[\t;|,]) *"(?:[^"]|"")*+$')

type Rows = Table | JsonTable


def may_hold_data(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + JSON_SUFFIXES and not _NO_DATA.search(path.stem)


def read_rows(path: Path) -> Rows:
    return JsonTable.read(path) if path.suffix.lower() in JSON_SUFFIXES else Table.read(path)


@dataclass(frozen=True)
class Table:
    """A CSV file, read as its rows are needed. `title_lines` stand above the first that fills a row."""

    path: Path
    encoding: str
    separator: str
    title_lines: int

    @classmethod
    def read(cls, path: Path) -> Table:
        encoding = _encoding(path)
        if not (glance := [line for _, line in itertools.islice(_filled_lines(path, encoding), _GLANCE)]):
            raise GlassnetError(f"{path} is empty. Add a row for each example.")
        usual = [
            mark for mark in "\t;|, " if sum(len(_cells(line, mark)) > 1 for line in glance) > len(glance) / 2
        ]
        # A comma and a space come last, since they also appear inside cells. In a.png,12|34 so does the bar.
        if is_picture_name(glance[-1].strip()) or len(usual) > 1:
            usual = [mark for mark in usual if mark != " "]
        separator = max(usual or ",", key=lambda mark: any(map(is_picture_name, _cells(glance[-1], mark))))
        widths = [len(_cells(line, separator)) for line in glance]
        width = Counter(widths[::-1]).most_common(1)[0][0]
        start = next(row for row, own in enumerate(widths) if own > width / 2)
        return cls(path, encoding, separator, start)

    def lines(self, start: int = 0) -> Iterator[tuple[int, str]]:
        """Each row's line number and its text."""
        return itertools.islice(_filled_lines(self.path, self.encoding), self.title_lines + start, None)

    def rows(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and its cells, without empty ones at the end."""
        for number, line in itertools.islice(self.lines(), start, stop, step):
            yield number, self.cells(line)

    def cells(self, line: str) -> list[str]:
        return _cells(composed(line), self.separator)


@dataclass(frozen=True)
class JsonTable:
    """Records, a line each or in a list; or one record of labels by file. The first row has their keys."""

    path: Path
    records: list[tuple[int, dict[str, object]]]

    @classmethod
    def read(cls, path: Path) -> JsonTable:
        lines = list(text_lines(path))
        if path.suffix.lower() != ".json":
            values = [(at, _json(line, path, at)) for at, line in enumerate(lines, 1) if line.strip()]
        elif isinstance(whole := _json("".join(lines), path, 1), dict):
            values = [(at, {"file": key, "label": whole[key]}) for at, key in enumerate(whole, 1)]
        else:
            values = list(enumerate(whole if isinstance(whole, list) else [whole], 1))
        records = [(at, value) for at, value in values if isinstance(value, dict)]
        if not records or len(records) < len(values):
            raise GlassnetError(
                f'{path} is no list of records such as {{"file_name": "a.jpg", "label": "cat"}}.'
            )
        return cls(path, records)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        keys = list(dict.fromkeys(key for _, record in self.records for key in record))
        yield 0, keys
        for number, record in self.records:
            yield number, [self._cell(record.get(key), key, number) for key in keys]

    def _cell(self, value: object, key: str, number: int) -> str:
        if isinstance(value, list) and len(value) <= 1:
            value = value[0] if value else None
        if isinstance(value, list) and key.lower() in LABEL_HEADINGS:
            raise GlassnetError(f"{self.path}, line {number} has several labels. Give each picture one.")
        return "" if value is None else composed(str(value).strip())


def _json(text: str, path: Path, first_line: int) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        number = first_line + getattr(error, "lineno", 1) - 1 if "\n" in text.rstrip() else first_line
        raise GlassnetError(f"{path}, line {number} is not valid JSON. Mend or remove it.") from None


def text_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    try:
        with path.open(encoding=encoding or _encoding(path)) as file:
            for line in file:
                yield line.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except UnicodeError:
        raise _not_text(path) from None


def _encoding(path: Path) -> str:
    import charset_normalizer

    if path.stat().st_size > MAX_BYTES:
        raise GlassnetError(f"{path} is over {MAX_BYTES >> 30} GB. Save its numbers as .npz.")
    if not (matches := charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=math.inf)):
        raise _not_text(path)
    # It ranks by likeness to prose, which says little of a table. Valid UTF-8 is no accident.
    return min(matches, key=lambda match: match.encoding != "utf_8").encoding


def _not_text(path: Path) -> GlassnetError:
    return GlassnetError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.")


def _filled_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    numbered = enumerate(text_lines(path, encoding), 1)
    for number, line in numbered:
        if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line):
            line += _rest_of_quoted_cell(numbered, f"{path}, line {number}")
        if line.lstrip(' \t\n,;|"\x1a\xa0') and not line.startswith(("# ", "sep=")):
            yield number, line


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


def number_in(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def headings(cells: list[str]) -> list[str]:
    """One spelling for each: "Petal Width" and "PetalWidth" are petal_width."""
    return ["_".join(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", cell).lower().split()) for cell in cells]


def is_aside(heading: str) -> bool:
    """Whether it heads ids, row numbers or notes."""
    return heading not in LABEL_HEADINGS and _ASIDE.fullmatch(heading) is not None


def column_named(header: list[str], choices: tuple[str, ...]) -> int | None:
    """The column of the first of `choices` that is among these `headings`."""
    return next((header.index(choice) for choice in choices if choice in header), None)
