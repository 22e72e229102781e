"""Pages as text, CSV and JSON Lines. Each writer takes a stream, and gives a function that writes a page."""

import csv
import json
import logging
from collections.abc import Callable
from typing import TextIO

from glassnet.escaping import csv_text, printable
from glassnet.reader.results import Page, Table

type PageWriter = Callable[[Page], None]


def jsonl_writer(stream: TextIO) -> PageWriter:
    return lambda page: print(json.dumps(page.as_json()), file=stream)


def csv_writer(stream: TextIO) -> PageWriter:
    table = csv.writer(stream, lineterminator="\n")
    table.writerow(["file", "page", "row", "column", "text", "confidence", "sure"])

    def write(page: Page) -> None:
        place = csv_text(page.file), page.page
        rows = [
            (n.row, n.column, csv_text(n.text), round(n.confidence, 4), str(n.sure).lower())
            for n in page.numbers
        ]
        rows += [(cell.row, cell.column, "", 0, "false") for cell in page.unread_cells if not cell.is_label]
        table.writerows([*place, *row] for row in sorted(rows))
        if page.unread or not page.numbers:  # so that filtering on `sure` finds every page to look at
            table.writerow([*place, "", "", "", 0, "false"])

    return write


def text_writer(stream: TextIO, is_alone: bool) -> PageWriter:
    """Each page stands under its file's name, unless that file `is_alone`."""

    def write(page: Page) -> None:
        rows = _text_rows(page)
        name = printable(page.file) + f", page {page.page}" * (page.page > 1)
        if is_alone and page.page == 1:
            if rows:
                print(*rows, sep="\n", file=stream)
            else:
                logging.getLogger("glassnet").info("No number was found in %s.", name)
        elif len(rows) > 1:
            print(f"{name}:", *rows, sep="\n  ", file=stream)
        else:
            print(f"{name}:", *rows or ["(no number)"], file=stream)

    return write


def _text_rows(page: Page) -> list[str]:
    rows = [row for table in page.tables for row in _table_rows(page, table)]
    outside = [row for row in page.rows if row[0].row > len(rows)]
    rows += [" ".join(number.text + "?" * (not number.sure) for number in row) for row in outside]
    return [*rows, "(some ink was left unread)"] if page.unread else rows


def _table_rows(page: Page, table: Table) -> list[str]:
    """Tabs keep each cell's place, on screen and when pasted into a spreadsheet."""
    cells = {(cell.row, cell.column): "(label)" if cell.is_label else "?" for cell in table.unread}
    cells |= {(n.row, n.column): n.text + "?" * (not n.sure) for n in page.numbers}
    rows = range(table.first_row, table.first_row + table.rows)
    return ["\t".join(cells.get((row, column + 1), "") for column in range(table.columns)) for row in rows]
