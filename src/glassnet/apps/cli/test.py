import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from glassnet.apps.cli.options import DATA_HELP, json_option, model_argument, transpose_option
from glassnet.apps.cli.progress import progress_bar
from glassnet.escaping import printable

if TYPE_CHECKING:
    from glassnet.model.evaluation import Evaluation

_MOST_COLUMNS = 12  # with more classes, a confusion matrix does not fit a terminal


@click.command(epilog=DATA_HELP)
@model_argument
@click.argument("data")
@transpose_option
@json_option
def command(model_file: Path, data: str, transpose: bool, as_json: bool) -> None:
    """Score a model on labelled data.

    It takes DATA's test split, or all of DATA if it has none.
    """
    from glassnet.data import load_data
    from glassnet.model import load_model

    with progress_bar():
        score = load_model(model_file).evaluate(load_data(data, transpose=transpose, verbose=True))
    if as_json:
        result = {"accuracy": score.accuracy, "count": score.count, "per_class": score.per_class}
        print(json.dumps(result | {"confusion": score.confusion.tolist()}))
    else:
        _show(score)


def _show(score: Evaluation) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    print(printable(str(score)), end="\n\n")
    names = [printable(name) for name in score.classes]
    is_matrix = len(names) <= _MOST_COLUMNS
    table = Table("class", box=None, pad_edge=False)
    for heading in ("count", "right"):
        table.add_column(heading, justify="right")
    for heading in [f"→{name[:7]}" for name in names] if is_matrix else ["most often taken for"]:
        table.add_column(Text(heading), justify="right" if is_matrix else "left")
    for own, (row, share) in enumerate(zip(score.confusion.tolist(), score.per_class.values(), strict=True)):
        if share is None:
            continue
        mistakes = sorted(((n, other) for other, n in enumerate(row) if n and other != own), reverse=True)
        worst = ", ".join(f"{names[other]} ({n})" for n, other in mistakes[:3])
        cells = [str(n or "·") for n in row] if is_matrix else [worst]
        table.add_row(*map(Text, (names[own], str(sum(row)), f"{share:.1%}", *cells)))
    Console(width=400).print(table, crop=False)  # never cut a number short
