"""What the commands that draw a view have in common."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from glassnet.apps.cli.options import option
from glassnet.apps.cli.output import check_free, next_free, say
from glassnet.escaping import printable

if TYPE_CHECKING:
    from glassnet.explain import View

data_argument = click.argument("data")
figure_option = option("--out", "FILE", "A .png, .svg or .pdf. By default, the next free name here.")
label_option = click.option("--class", "label", metavar="NAME", help="The class to look at.")
seed_option = option("--seed", "N", "Another seed makes other random choices.", click.IntRange(0), default=0)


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


def weight_names(text: str) -> list[str]:
    """The names in "1.W[406,3] 1.W[407, 3]"."""
    return re.findall(r"\d[^]]*]", text)


def print_view(view: View) -> None:
    print(*map(printable, str(view).split("\n")), sep="\n", flush=True)


def present(view: View, path: Path) -> None:
    view.save(path)  # first, as whoever reads the words may close the pipe
    print_view(view)
