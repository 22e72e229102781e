"""Reads the cells of a table, and weighs each reading against its row and column."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import cv2

from glassnet.model import Model
from glassnet.reader.layout import SHORTEST, Word
from glassnet.reader.page import verdict_on
from glassnet.reader.recogniser import Verdict
from glassnet.reader.results import Box, Cell, Number, Table
from glassnet.reader.sheet import Sheet
from glassnet.reader.spelling import Spellings, average, is_number, spellings
from glassnet.reader.strip import NOT_A_NUMBER

UNREAD = Verdict(NOT_A_NUMBER, 0.0, False, 0.0)
TALLY = replace(UNREAD)


@dataclass(frozen=True)
class Entry:
    """What one cell holds. `row` and `column` count from 0."""

    row: int
    column: int
    box: Box
    verdict: Verdict

    @property
    def is_number(self) -> bool:
        return is_number(self.verdict.text)

    @cached_property
    def readings(self) -> Spellings:
        """The numbers that it may be."""
        found = average([spellings(view) for view in self.verdict.views])
        return {text: p for text, p in found.items() if is_number(text)} | {
            self.verdict.text: self.verdict.confidence
        }

    @cached_property
    def hinted_form(self) -> str:
        """A whole number hardly ever looks as if it had a point, so a small chance of one is a large hint."""
        form = _form(self.verdict.text)
        if form or self.verdict.confidence > 0.97:
            return form
        hints = [(p, _form(text)) for text, p in self.readings.items() if p > 0.03 and _form(text)]
        return max(hints, default=(0, form))[1]

    @property
    def is_like_tally(self) -> bool:
        return not self.verdict.text.strip("1")


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]
    rows: int
    columns: int
    ruled: bool

    def doubted(self) -> "Contents":
        return replace(
            self, entries=[replace(e, verdict=replace(e.verdict, sure=False)) for e in self.entries]
        )

    def placed(self, first_row: int) -> tuple[list[Number], Table]:
        """The numbers, and the table with the cells that hold something else."""
        label_rows = _label_rows(self.entries)
        body = [entry for entry in self.entries if entry.row not in label_rows]
        label_columns = _label_columns(body)
        # Where others are counted in strokes, || is two.
        strokes = Counter(e.column for e in body if not e.is_number or e.verdict.text.startswith("111"))
        filled = Counter(entry.column for entry in body)
        habits: dict[int, Counter[str]] = defaultdict(Counter)
        for entry in body:
            if entry.is_number:
                habits[entry.column][entry.hinted_form] += 1
        numbers, unread = [], []
        for entry in sorted(self.entries, key=lambda entry: (entry.row, entry.column)):
            verdict, place = entry.verdict, (first_row + entry.row, entry.column + 1)
            is_label = entry.row in label_rows or entry.column in label_columns
            if entry.is_number and not is_label:
                verdict = _in_keeping(entry, habits[entry.column])
            text, sure = verdict.text if entry.is_number or is_label else _best_guess(verdict), verdict.sure
            if entry.is_like_tally and len(text) > 1 and 5 * strokes[entry.column] >= filled[entry.column]:
                sure = False
            if is_number(text) and (not is_label or verdict.confidence > 0.9):
                numbers.append(Number(text, *place, entry.box, verdict.confidence, sure))
            else:
                unread.append(Cell(*place, entry.box, is_label))
        return numbers, Table(first_row, self.rows, self.columns, self.ruled, tuple(unread))


def read_cell(model: Model, sheet: Sheet, word: Word, size: float) -> Verdict:
    """What all of a cell's ink says, in a table whose writing is `size` high."""
    if word.height < max(SHORTEST, 0.25 * size) or word.width > 40 * word.height:
        return UNREAD
    verdict = verdict_on(model, sheet, word)
    if verdict.text == NOT_A_NUMBER and verdict.confidence > 0.7:
        return no_number(sheet, word)
    is_odd = word.height > 1.9 * size or (word.height < 0.6 * size and verdict.text in ("0", "1", "11"))
    return replace(verdict, sure=verdict.sure and not (word.loose or is_odd))


def no_number(sheet: Sheet, word: Word) -> Verdict:
    """TALLY if nearly all of the word's strokes are upright, else UNREAD."""
    ink = sheet.ink[word.top : word.bottom, word.left : word.right]
    across, down = (cv2.norm(cv2.Sobel(ink, cv2.CV_32F, dx, 1 - dx)) for dx in (1, 0))
    return TALLY if across > 1.85 * down else UNREAD


def _lines_of_words(entries: list[tuple[int, Entry]]) -> tuple[set[int], int]:
    """The rows or columns that are mostly words, and the first that is not."""
    filled = Counter(line for line, _ in entries)
    words = Counter(line for line, entry in entries if NOT_A_NUMBER in entry.verdict.text)
    vague = Counter(line for line, entry in entries if entry.is_number and entry.verdict.confidence < 0.6)
    lines = {line for line in words if words[line] + min(vague[line], words[line]) > 0.6 * filled[line]}
    return lines, min(filled.keys() - lines, default=0)


def _label_rows(entries: list[Entry]) -> set[int]:
    """Headings come before the first row of numbers. Below the top row, a lone word is not one.

    Where every row begins with a name, as on a form, that word does not make a row of numbers a heading.
    """
    names, _ = _lines_of_words([(entry.column, entry) for entry in entries])
    worded = {e.row for e in entries if e.column not in names and not e.is_number}
    numbered = {e.row for e in entries if e.column not in names and e.is_number} - worded
    rows, first_of_numbers = _lines_of_words(
        [(e.row, e) for e in entries if not (e.row in numbered and e.column in names)]
    )
    filled = Counter(entry.row for entry in entries)
    return {row for row in rows if row < first_of_numbers and (row == min(filled) or filled[row] > 1)}


def _label_columns(body: list[Entry]) -> set[int]:
    """Names and remarks. A column of tallies has no numbers either, but it has to be typed in."""
    columns, first_of_numbers = _lines_of_words([(entry.column, entry) for entry in body])
    filled = Counter(entry.column for entry in body)
    tallies = Counter(entry.column for entry in body if entry.verdict is TALLY or entry.is_like_tally)
    return {c for c in columns if tallies[c] <= 0.4 * filled[c] and (c < first_of_numbers or filled[c] > 2)}


def _form(text: str) -> str:
    """A number's separators, and its count of decimals: `.00` for 3.25, and nothing for -17."""
    shape = re.sub("[0-9]", "0", text).lstrip("-0").replace(",", ".")
    return shape if "." in shape else shape.replace("0", "")


def _in_keeping(entry: Entry, habits: Counter[str]) -> Verdict:
    """A point is easily lost or imagined, so a reading is weighed by the forms in the rest of its column."""
    verdict, others, own = entry.verdict, habits - Counter([entry.hinted_form]), _form(entry.verdict.text)
    usual, count = max(others.items(), key=lambda item: item[1], default=(own, 0))
    if usual == own or count < max(2, 0.5 * others.total()):
        return verdict
    weights = {text: p * (others[_form(text)] ** 2 + 0.5) for text, p in entry.readings.items()}
    text = max(weights, key=weights.__getitem__)
    if text != verdict.text and own and (others[own] or verdict.confidence > 0.6):
        return replace(verdict, sure=False)  # a mark that was plainly seen is doubted, but never taken away
    if text != verdict.text:
        return replace(verdict, text=text, confidence=entry.readings[text], sure=False)
    is_clear = weights[text] > 0.97 * sum(weights.values())
    lacks_point = usual.startswith(".") and not own and len(text.lstrip("-")) >= len(usual)
    return replace(verdict, sure=verdict.sure and is_clear and not lacks_point)


def _best_guess(verdict: Verdict) -> str:
    """The number in `12kg` or beside a crossing-out, or a fair second reading; else nothing."""
    parts = [part for part in verdict.text.split(NOT_A_NUMBER) if part]
    if len(parts) == 1 and len(parts[0]) > 1 and is_number(parts[0]) and verdict.confidence > 0.7:
        return parts[0]
    guess = verdict.as_number()
    return guess.text if guess.confidence > 0.3 else ""
