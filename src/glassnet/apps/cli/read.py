from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from glassnet.apps.cli import output
from glassnet.apps.cli.options import force_option, format_option, option, pictures_argument
from glassnet.apps.cli.output import Format
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.model import Model
    from glassnet.reader.formats import PageWriter
    from glassnet.reader.reading import PageWatcher


@click.command()
@pictures_argument
@option("--model", "FILE", "A reader from `glassnet teach`.")
@format_option
@option("--out", "FILE", "Write to a .txt, .csv or .jsonl file, or an .xlsx workbook.")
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

    is_workbook = out is not None and out.suffix.lower() == ".xlsx"
    if is_workbook and form:
        raise GlassnetError(
            f"--format {form} does not go with {out}. Leave out --format, or rename the file."
        )
    form = output.choose_format(form, None if is_workbook else out)
    if out:
        output.check_free(out, force)
    reader, files, annotator = reader_model(model), find_pictures(pictures, pdf=True), None
    if annotate:
        from glassnet.reader.annotation import Annotator

        # A folder of earlier annotations may lie inside the one that is read.
        inside = annotate.resolve()
        files = [f for f in files if f.resolve().parent != inside or "-read" not in f.stem] or files
        annotator = Annotator(annotate, files, force)
    if out and is_workbook:
        _write_workbook(files, out, reader, force, annotator)
        return
    pages = unsure = failed = 0
    with output.results(out, form) as stream, progress_bar(printing_results=out is None):
        write = _page_writer(stream, form, is_alone=files == [pictures[0]])
        for page in read_each(files, reader, annotator, processes=True):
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


def _write_workbook(
    files: list[Path], out: Path, reader: Model, force: bool, watch: PageWatcher | None
) -> None:
    from glassnet.reader.workbook import write_workbook

    with progress_bar():
        summary = write_workbook(files, out, reader, replace=force, watch=watch, processes=True)
    for error in summary.errors:
        output.say(f"Left out: {error}")
    counts = {"page": summary.pages, "cell": summary.cells}
    written = ", ".join(f"{count:,} {thing}{'s' * (count != 1)}" for thing, count in counts.items())
    output.say(f"Wrote {out}: {written}, {summary.to_check:,} highlighted to check.")
    if summary.errors:
        raise GlassnetError(f"{len(summary.errors):,} of {len(files):,} files could not be read.")


def _page_writer(stream: TextIO, form: Format, is_alone: bool) -> PageWriter:
    from glassnet.reader import formats

    if form == Format.TEXT:
        return formats.text_writer(stream, is_alone)
    return formats.csv_writer(stream) if form == Format.CSV else formats.jsonl_writer(stream)
