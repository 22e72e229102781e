from pathlib import Path

import click

from glassnet.apps.cli.figures import (
    destination,
    figure_option,
    label_option,
    present,
    seed_option,
)
from glassnet.apps.cli.options import DATA_HELP, force_option, option, transpose_option
from glassnet.apps.cli.progress import progress_bar


@click.command(epilog=DATA_HELP)
@click.argument("data", default="sample")
@option("--index", "N", "Show only this example, counted from 0.", int)
@option("--split", "NAME", "Where --index counts: train, valid or test.", default="train")
@transpose_option
@label_option
@seed_option
@figure_option
@force_option
def command(
    data: str,
    index: int | None,
    split: str,
    transpose: bool,
    label: str | None,
    seed: int,
    out: Path | None,
    force: bool,
) -> None:
    """Draw ten examples of each class, and count them."""
    from glassnet import explain
    from glassnet.data import load_data

    with destination(out, force, "samples") as path:
        with progress_bar():
            view = explain.show(
                load_data(data, transpose=transpose), index, split=split, label=label, seed=seed
            )
        present(view, path)
