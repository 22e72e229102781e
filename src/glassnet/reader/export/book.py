"""Lays blocks of cells out in an .xlsx file, row by row, so that only their crops stay in memory."""

import io
from dataclasses import dataclass, field
from functools import cache
from typing import Any, BinaryIO, Self

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import quote_sheetname, xl_col_to_name

from glassnet.errors import GlassnetError
from glassnet.reader.export.blocks import CROP_SIZE, OTHER_NUMBERS, THOUSANDS, Block, Filling, Status
from glassnet.reader.export.values import Fraction, Quantity
from glassnet.reader.results import Doubt

PAGES = "Pages"
_LEADING = ("File", "Page", "Row")
_MOST_ROWS = 1_048_576  # of a worksheet
_MOST_WORKSHEETS = 100  # each holds a file open; further shapes share one
_OTHER_TABLES = "Other tables"
_DIGIT, _PADDING = 8, 3  # pixels
_COLOURS = {Status.SURE: None, Status.UNSURE: "#FFE97A", Status.UNREAD: "#FFB98A", Status.LABEL: "#E2E2E2"}
_KEY = {
    Status.UNSURE: "Unsure: compare the number with the crop beside it.",
    Status.UNREAD: "Unread: a word, a tally or a crossing-out. Type what the crop says.",
    Status.LABEL: "A heading or a name. Where its text is doubtful, its crop stands beside it.",
}
_REASONS: dict[str, str] = {
    **{doubt.value: doubt.reason for doubt in Doubt},
    THOUSANDS: "its sign may be a decimal point, or part thousands",
}


@dataclass
class Summary:
    """`cells` counts all but blanks and labels. `errors` names each file that was left out."""

    pages: int = 0
    cells: int = 0
    to_check: int = 0
    errors: list[str] = field(default_factory=list)


@dataclass
class _Stack:
    """A worksheet of tables, one below another."""

    worksheet: Any
    rows: int = 1
    widths: dict[int, int] = field(default_factory=dict)  # the pixels that each column needs

    def widen(self, column: int, pixels: int) -> None:
        self.widths[column] = max(self.widths.get(column, 0), min(pixels, 420))


class Book:
    """The file is complete when the `with` block ends. `scratch` is a folder for rows on their way to it."""

    def __init__(self, file: BinaryIO, scratch: str) -> None:
        self.summary = Summary()
        # Each crop is a file in the archive, and past 65,535 of them it needs ZIP64. Smaller ones do without.
        self._workbook = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        self._format = cache(lambda **style: self._workbook.add_format({"valign": "vcenter"} | style))
        self._stacks: dict[str, _Stack] = {}
        self._pages: list[tuple[str, int | None, int | None, str, str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for stack in self._stacks.values():
            for column, pixels in stack.widths.items():
                stack.worksheet.set_column_pixels(column, column, pixels)
        self._write_pages()
        try:
            self._workbook.close()
        except FileCreateError as error:  # such as a full disk
            raise error.args[0] from None

    def add(self, name: str, page: int, blocks: list[Block]) -> None:
        self.summary.pages += 1
        name = _storable(name) or f"Picture {self.summary.pages}"
        for block in blocks:
            stack = self._stack(block)
            to_check = sum(cell.needs_checking for cell in block.cells.values())
            title = stack.worksheet.name
            self._pages.append((name, page, to_check, title, f"{quote_sheetname(title)}!A{stack.rows + 1}"))
            self.summary.cells += sum(cell.status != Status.LABEL for cell in block.cells.values())
            self.summary.to_check += to_check
            for row in range(1, block.rows + 1):
                self._write_row(stack, block, (name, page, row))
        if not blocks:
            self._pages.append((name, page, None, "No number was found.", ""))

    def add_error(self, message: str) -> None:
        self.summary.errors.append(message)
        self._pages.append(("Left out", None, None, _storable(message), ""))

    def _stack(self, block: Block) -> _Stack:
        has_room = block.title in (*self._stacks, OTHER_NUMBERS) or len(self._stacks) < _MOST_WORKSHEETS
        title = block.title if has_room else _OTHER_TABLES
        if title not in self._stacks:
            stack = self._stacks[title] = _Stack(self._workbook.add_worksheet(title))
            headings = [*_LEADING, *(f"Column {column}" for column in range(1, block.columns + 1))]
            is_even = title not in (OTHER_NUMBERS, _OTHER_TABLES)
            self._write_headings(
                stack.worksheet, [*headings, "To check"] if is_even else headings[: len(_LEADING)]
            )
            stack.widths = {0: 80, 1: 48, 2: 48, len(headings): 80}
            # Codes and dates are text on purpose, and "fixing" them would lose what was written.
            stack.worksheet.ignore_errors({"number_stored_as_text": f"A1:XFD{_MOST_ROWS}"})
        if self._stacks[title].rows + block.rows > _MOST_ROWS:
            raise GlassnetError(
                f"The tables have over {_MOST_ROWS:,} rows, which no worksheet holds. Write a .csv."
            )
        return self._stacks[title]

    def _write_headings(self, worksheet: Any, headings: list[str]) -> None:
        for column, heading in enumerate(headings):
            style = self._format(bold=True, bottom=1, align="center" if column else "left")
            worksheet.write_string(0, column, heading, style)
        worksheet.freeze_panes(1, 0)
        worksheet.set_landscape()
        worksheet.fit_to_pages(1, 0)
        worksheet.repeat_rows(0)

    def _write_row(self, stack: _Stack, block: Block, place: tuple[str, int, int]) -> None:
        name, page, row = place
        cells = [block.cells.get((row, column)) for column in range(1, block.columns + 1)]
        worksheet, at, top = stack.worksheet, stack.rows, int(row == 1)
        if any(cell and cell.crop for cell in cells):
            worksheet.set_row_pixels(at, CROP_SIZE[1] + 2 * _PADDING)
        quiet = self._format(top=top, font_color="#666666")
        worksheet.write_string(at, 0, name, quiet)
        worksheet.write_row(at, 1, (page, row), self._format(top=top, font_color="#666666", align="center"))
        stack.widen(0, _DIGIT * (len(name) + 1))
        for column, cell in enumerate(cells, len(_LEADING)):
            self._write_cell(stack, column, cell or Filling(Status.SURE), top)
        if worksheet.name not in (OTHER_NUMBERS, _OTHER_TABLES):
            # Colours are lost in a CSV or a data frame; this is not, and it can be filtered by.
            doubts = [
                f"{xl_col_to_name(c)} ({', '.join(cell.doubts) or 'unread'})"
                for c, cell in enumerate(cells, len(_LEADING))
                if cell and cell.needs_checking
            ]
            worksheet.write(at, len(_LEADING) + len(cells), "; ".join(doubts), quiet)
            stack.widen(len(_LEADING) + len(cells), _DIGIT * len("; ".join(doubts)))
        stack.rows += 1

    def _write_cell(self, stack: _Stack, column: int, cell: Filling, top: int) -> None:
        """A crop stands at the left of its own cell, so that the table keeps its shape."""
        worksheet, at, content = stack.worksheet, stack.rows, cell.content
        style: dict[str, Any] = {"border": 1, "border_color": "#BBBBBB", "align": "right"}
        if top:
            style["top_color"] = "#000000"
        if cell.status == Status.LABEL and not cell.crop:
            style["align"] = "left"
        if colour := _COLOURS[cell.status]:
            style["bg_color"] = colour
        if isinstance(content, Fraction):
            worksheet.write_number(at, column, content.value, self._format(num_format="# ??/??", **style))
            length = len(f"{content.value:.0f}") + 6
        elif isinstance(content, Quantity):
            # A fixed count of decimals would hide part of a correction.
            digits = "0." + "0" * content.decimals + "#" * 6 if content.decimals else "General"
            worksheet.write_number(at, column, content.value, self._format(num_format=digits, **style))
            length = len(f"{content.value:.{content.decimals}f}")
        elif content and cell.status != Status.UNREAD:
            worksheet.write_string(at, column, content, self._format(num_format="@", **style))
            length = len(content)
        else:
            worksheet.write(at, column, content, self._format(**style))
            length = 4
        if cell.crop:
            placing = {
                "x_offset": _PADDING,
                "y_offset": _PADDING,
                "object_position": 1,
                "description": " ".join(
                    ["As written.", *(f"Unsure: {_REASONS[doubt]}." for doubt in cell.doubts)]
                ),
            }
            worksheet.insert_image(at, column, "crop.jpg", {"image_data": io.BytesIO(cell.crop), **placing})
        stack.widen(column, max(_DIGIT * (length + 3) + cell.crop_width, 80))

    def _write_pages(self) -> None:
        """Where each page went, what was left out, and what the colours mean."""
        worksheet = self._workbook.add_worksheet(PAGES)
        self._write_headings(worksheet, ["File", "Page", "To check", "Where"])
        worksheet.set_column_pixels(2, 2, 80)
        worksheet.set_column_pixels(
            0, 0, max((stack.widths[0] for stack in self._stacks.values()), default=160)
        )
        worksheet.set_column_pixels(3, 3, 520)
        for at, (name, page, to_check, where, link) in enumerate(self._pages, 1):
            fill = {} if link else {"bg_color": _COLOURS[Status.UNREAD]}
            style = self._format(**fill)
            worksheet.write_string(at, 0, name, style)
            worksheet.write_row(at, 1, (page, to_check), self._format(align="center", **fill))
            if link and at < 65_530:  # a worksheet's most links
                worksheet.write_url(at, 3, f"internal:{link}", string=where)
            else:
                worksheet.write_string(at, 3, where, style)
        for at, (status, meaning) in enumerate(_KEY.items(), len(self._pages) + 2):
            worksheet.write_string(at, 3, meaning, self._format(bg_color=_COLOURS[status]))
        for at, (doubt, reason) in enumerate(_REASONS.items(), len(self._pages) + len(_KEY) + 3):
            worksheet.write_string(at, 3, f"{doubt}: {reason}.")


def _storable(text: str) -> str:
    """A file's name may hold bytes that are not text."""
    return text.encode(errors="backslashreplace").decode()
