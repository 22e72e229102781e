from typing import Annotated

import typer

from glassnet.apps.cli.figures import DataArgument, FigureOption, LabelOption, destination, present
from glassnet.apps.cli.output import Force
from glassnet.apps.cli.progress import progress_bar


def command(
    data: DataArgument = "sample",
    index: Annotated[
        int | None, typer.Option(metavar="N", help="Show only this example, counted from 0.")
    ] = None,
    split: Annotated[
        str, typer.Option(metavar="NAME", help="Where --index counts: train, valid or test.")
    ] = "train",
    label: LabelOption = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Another seed shows other examples.")] = 0,
    out: FigureOption = None,
    force: Force = False,
) -> None:
    """Draw ten examples of each class, and count them."""
    from glassnet import explain
    from glassnet.data import load_data

    with destination(out, force, "samples") as path:
        with progress_bar():
            view = explain.show(load_data(data), index, split=split, label=label, seed=seed)
        present(view, path)
