from pathlib import Path

import click

from glassnet.apps.cli.options import option
from glassnet.escaping import printable


@click.command()
@option("--model", "FILE", "A reader from `teach`, or a classifier from `train`.")
@option(
    "--corrections",
    "DIR",
    "Where corrected drawings are kept for `teach`.",
    default="corrections",
    show_default=True,
)
def command(model: Path | None, corrections: Path) -> None:
    """Draw numbers in a window and see them read. Each one that you submit is printed."""
    from glassnet.apps.pad.window import open_pad

    open_pad(
        model,
        corrections,
        lambda seen: print(printable(seen.text.replace("\n", " ")) + "?" * (not seen.sure), flush=True),
    )
