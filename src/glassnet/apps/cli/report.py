from pathlib import Path

import click

from glassnet.apps.cli.figures import data_argument, destination
from glassnet.apps.cli.options import DATA_HELP, force_option, model_argument, option, transpose_option
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError
from glassnet.escaping import printable


@click.command(epilog=DATA_HELP)
@model_argument
@data_argument
@transpose_option
@option("--out", "FILE", "An .html file. By default, the next free name here.")
@force_option
def command(model_file: Path, data: str, transpose: bool, out: Path | None, force: bool) -> None:
    """Write one web page on how good a model is, where it goes wrong, and what goes on inside it."""
    from glassnet.data import load_data
    from glassnet.explain import write_report
    from glassnet.model import load_model

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise GlassnetError(f"{out} does not end in .html. Rename it.")
    with destination(out, force, "report", ".html") as path:
        with progress_bar() as bar:
            model, examples = load_model(model_file), load_data(data, transpose=transpose)
            title = f"{model_file.stem} on {examples.name}"
            arguments = [data, *["--transpose"] * transpose]
            sentences = write_report(
                model,
                examples,
                path,
                title=title,
                data_arguments=arguments,
                model_file=str(model_file),
                progress=bar,
            )
        print(*map(printable, sentences), sep="\n", flush=True)
