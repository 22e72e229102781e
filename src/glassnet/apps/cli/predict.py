import csv
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from glassnet.apps.cli import output
from glassnet.apps.cli.options import force_option, format_option, model_argument, option, pictures_argument
from glassnet.apps.cli.output import Format
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError
from glassnet.escaping import csv_text, printable

if TYPE_CHECKING:
    from glassnet.model import Prediction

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
@option("--top", "N", "Give the N likeliest classes.", click.IntRange(1), default=1)
@click.option("--probabilities", is_flag=True, help="Give every class's probability: in CSV, a column each.")
@option("--sort-into", "DIR", "Copy each picture into a folder for its class, or into 'unsure'.")
@force_option
def command(
    model_file: Path,
    pictures: tuple[Path, ...],
    form: Format | None,
    out: Path | None,
    top: int,
    probabilities: bool,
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
            table.writerow(_header(model.classes, top, probabilities))
        for file, answer in zip(files, model.predict_each(files, processes=True), strict=True):
            if isinstance(answer, GlassnetError):
                output.say(f"Left out: {answer}")
                unread += 1
                continue
            if form == Format.JSONL:
                print(json.dumps(_record(file, answer, top, probabilities)), file=stream)
            elif form == Format.CSV:
                table.writerow(_row(file, answer, top, probabilities))
            else:
                print(
                    printable(_line(file, answer, len(model.classes) if probabilities else top)), file=stream
                )
            if sorter:
                sorter.copy(file, answer)
    if sorter:
        counts = [
            f"{sorter.counts[kind]:,} {words}" for kind, words in _SORTED.items() if sorter.counts[kind]
        ]
        output.say(f"Sorted {len(files) - unread:,} pictures into {sort_into}: {', '.join(counts) or 'none'}")
    if unread:
        raise GlassnetError(f"{unread:,} of {len(files):,} files could not be read.")


def _line(file: Path, answer: Prediction, top: int) -> str:
    doubt = "" if answer.sure else ", unsure" if answer.familiar else ", unsure: unlike any class"
    others = "".join(f", {label} ({share:.1%})" for label, share in list(answer.top(top).items())[1:])
    return f"{file}: {answer.label} ({answer.confidence:.{int(top > 1)}%}{doubt}){others}"


def _record(file: Path, answer: Prediction, top: int, probabilities: bool) -> dict[str, object]:
    record: dict[str, object] = {
        "file": str(file),
        "label": answer.label,
        "confidence": round(answer.confidence, 4),
        "sure": answer.sure,
    }
    if top > 1:
        record["top"] = [{"label": name, "confidence": round(p, 4)} for name, p in answer.top(top).items()]
    if probabilities:
        record["probabilities"] = {name: round(p, 6) for name, p in answer.probabilities.items()}
    return record


def _header(classes: tuple[str, ...], top: int, probabilities: bool) -> list[str]:
    ranks = range(2, min(top, len(classes)) + 1)
    others = [f"{column}_{rank}" for rank in ranks for column in ("label", "confidence")]
    return [
        "file",
        "label",
        "confidence",
        "sure",
        *others,
        *(f"p({name})" for name in classes if probabilities),
    ]


def _row(file: Path, answer: Prediction, top: int, probabilities: bool) -> list[object]:
    likeliest = [cell for name, p in answer.top(top).items() for cell in (csv_text(name), round(p, 4))]
    each = [f"{p:.6f}" for p in answer.probabilities.values() if probabilities]
    return [csv_text(str(file)), *likeliest[:2], str(answer.sure).lower(), *likeliest[2:], *each]
