"""The arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glassnet.apps.cli.output import Format

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it explains what is wrong with it

model_argument = click.argument("model_file", metavar="MODEL", type=PATH)
pictures_argument = click.argument("pictures", nargs=-1, required=True, type=PATH)
force_option = click.option("--force", is_flag=True, help="Replace the output file if it exists.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(Format, case_sensitive=False),
    help="By default text, or as --out ends.",
)
transpose_option = click.option(
    "--transpose", is_flag=True, help="DATA's pixels run down the columns, as MATLAB's often do."
)
DATA_HELP = (
    "DATA is sample, mnist, fashion-mnist, cifar10, or a path: a folder or archive of labelled pictures, "
    "IDX files, CIFAR batches, .csv, .npz or .mat."
)


def option(name: str, metavar: str, meaning: str, kind: Any = str, **settings: Any) -> Callable[[Any], Any]:
    """An option that takes one value. FILE and DIR are paths."""
    kind = PATH if metavar in ("FILE", "DIR") else kind
    return click.option(name, metavar=metavar, help=meaning, type=kind, **settings)
