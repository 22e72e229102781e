import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from glassnet.apps.cli import output
from glassnet.apps.cli.options import force_option, format_option, option, pictures_argument
from glassnet.apps.cli.output import Format
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.reader import Page


@click.command()
@pictures_argument
@option("--model", "FILE", "A reader from `glassnet teach`.")
@format_option
@option("--out", "FILE", "Write to a .txt, .csv or .jsonl file.")
@option("--annotate", "DIR", "Save each page there, with its numbers boxed.")
@force_option
def command(
    pictures: tuple[Path, ...],
    model: Path | None,
    form: Format | None,
    out: Path | None,
    annotate: Path | None,
    force: bool,
) -> None:
    """Read the handwritten numbers in photos, scans and PDFs.

    PICTURES are files, or folders of them. In text, an unsure number ends with a question mark.
    """
    from glassnet.data.listing import find_pictures
    from glassnet.reader import read_each
    from glassnet.reader.recogniser import reader_model

    form = output.choose_format(form, out)
    if out:
        output.check_free(out, force)
    reader, files, annotator = reader_model(model), find_pictures(pictures, pdf=True), None
    if annotate:
        from glassnet.reader.annotation import Annotator

        # A folder of earlier annotations may lie inside the one that is read.
        inside = annotate.resolve()
        files = [f for f in files if f.resolve().parent != inside or "-read" not in f.stem] or files
        annotator = Annotator(annotate, files, force)
    pages = unsure = failed = 0
    with output.results(out, form) as stream, progress_bar(printing_results=out is None):
        write = _writer(stream, form, is_alone=files == [pictures[0]])
        for page in read_each(files, reader, annotator):
            if isinstance(page, GlassnetError):
                output.say(f"Left out: {page}")
                failed += 1
            else:
                write(page)
                pages, unsure = pages + 1, unsure + (not page.sure)
    if pages > 1:
        output.say(f"Read {pages:,} pages: {pages - unsure:,} sure, {unsure:,} to check.")
    if failed:
        raise GlassnetError(f"{failed:,} of {len(files):,} files could not be read.")


def _writer(stream: TextIO, form: Format, is_alone: bool) -> Callable[["Page"], None]:
    if form == Format.JSONL:
        return lambda page: print(json.dumps(page.as_json()), file=stream)
    if form == Format.TEXT:
        return lambda page: _write_text(stream, page, is_alone)
    table = csv.writer(stream, lineterminator="\n")
    table.writerow(["file", "page", "row", "column", "text", "confidence", "sure"])

    def write_rows(page: "Page") -> None:
        place = output.csv_text(page.file), page.page
        for number in page.numbers:
            text, sure = output.csv_text(number.text), str(number.sure).lower()
            table.writerow([*place, number.row, number.column, text, round(number.confidence, 4), sure])
        if page.unread or not page.numbers:  # so that filtering on `sure` finds every page to look at
            table.writerow([*place, "", "", "", 0, "false"])

    return write_rows


def _write_text(stream: TextIO, page: "Page", is_alone: bool) -> None:
    rows = [" ".join(number.text + "?" * (not number.sure) for number in row) for row in page.rows]
    if page.unread:
        rows.append("(some ink was left unread)")
    name = output.printable(page.file) + f", page {page.page}" * (page.page > 1)
    if is_alone and page.page == 1:
        print(*rows, sep="\n", file=stream) if rows else output.say(f"No number was found in {name}.")
    elif len(rows) > 1:
        print(f"{name}:", *rows, sep="\n  ", file=stream)
    else:
        print(f"{name}:", *rows or ["(no number)"], file=stream)
