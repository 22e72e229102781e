"""What the commands that draw a view have in common."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glassnet.apps.cli.output import DATA_HELP, check_free, next_free, printable, say

if TYPE_CHECKING:
    from glassnet.explain import View

DataArgument = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
FigureOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="A .png, .svg or .pdf. By default, a free name here."),
]
LabelOption = Annotated[str | None, typer.Option("--class", metavar="NAME", help="The class to look at.")]


@contextmanager
def destination(out: Path | None, force: bool, stem: str, suffix: str = ".png") -> Iterator[Path]:
    """The file that was asked for, checked before any work is done, or else the next free name."""
    if out and suffix == ".png":
        from glassnet.explain.view import figure_format

        figure_format(out)
    if out:
        check_free(out, force)
    with nullcontext(out) if out else next_free(stem, suffix) as path:
        yield path
    say(f"Wrote {path}")


def print_view(view: "View") -> None:
    print(*map(printable, str(view).split("\n")), sep="\n", flush=True)


def present(view: "View", path: Path) -> None:
    print_view(view)
    view.save(path)
