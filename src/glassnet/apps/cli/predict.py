import csv
import json
from pathlib import Path

import click

from glassnet.apps.cli import output
from glassnet.apps.cli.options import force_option, format_option, model_argument, option, pictures_argument
from glassnet.apps.cli.output import Format
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError
from glassnet.escaping import csv_text, printable

_SORTED = {
    "copied": "copied",
    "moved": "moved to a new answer",
    "there": "there already",
    "kept": "left where you put them",
}


@click.command()
@model_argument
@pictures_argument
@format_option
@option("--out", "FILE", "Write to a .txt, .csv or .jsonl file.")
@option("--sort-into", "DIR", "Copy each picture into a folder for its class, or into 'unsure'.")
@force_option
def command(
    model_file: Path,
    pictures: tuple[Path, ...],
    form: Format | None,
    out: Path | None,
    sort_into: Path | None,
    force: bool,
) -> None:
    """Say which class each picture is. PICTURES are files, or folders of them."""
    from glassnet.data.listing import find_pictures
    from glassnet.model import load_model
    from glassnet.model.sorting import Sorter

    form = output.choose_format(form, out)
    if out:
        output.check_free(out, force)
    model, files = load_model(model_file), find_pictures(pictures)
    sorter = None
    if sort_into:
        sorter = Sorter(sort_into, model.classes)
        files = sorter.not_yet_sorted(files)
    unread = 0
    with output.results(out, form) as stream, progress_bar(printing_results=out is None):
        table = csv.writer(stream, lineterminator="\n")
        if form == Format.CSV:
            table.writerow(["file", "label", "confidence", "sure"])
        for file, answer in zip(files, model.predict_each(files, processes=True), strict=True):
            if isinstance(answer, GlassnetError):
                output.say(f"Left out: {answer}")
                unread += 1
                continue
            label, confidence, sure = answer.label, round(answer.confidence, 4), answer.sure
            if form == Format.JSONL:
                row = {"file": str(file), "label": label, "confidence": confidence, "sure": sure}
                print(json.dumps(row), file=stream)
            elif form == Format.CSV:
                table.writerow([csv_text(str(file)), csv_text(label), confidence, str(sure).lower()])
            else:
                doubt = "" if sure else ", unsure" if answer.familiar else ", unsure: unlike any class"
                print(printable(f"{file}: {label} ({confidence:.0%}{doubt})"), file=stream)
            if sorter:
                sorter.copy(file, answer)
    if sorter:
        counts = [
            f"{sorter.counts[kind]:,} {words}" for kind, words in _SORTED.items() if sorter.counts[kind]
        ]
        output.say(f"Sorted {len(files) - unread:,} pictures into {sort_into}: {', '.join(counts) or 'none'}")
    if unread:
        raise GlassnetError(f"{unread:,} of {len(files):,} files could not be read.")
