from pathlib import Path

import click

from glassnet.apps.cli.options import PATH, force_option, model_argument
from glassnet.apps.cli.output import check_free, say


@click.command()
@model_argument
@click.argument("out", metavar="FILE.onnx", type=PATH)
@click.option("--web", is_flag=True, help="Add the class names as an output, for a web page.")
@force_option
def command(model_file: Path, out: Path, web: bool, force: bool) -> None:
    """Write a model as one ONNX file, for use without glassnet."""
    from glassnet.model import load_model

    check_free(out, force)
    model = load_model(model_file)
    model.export(out, web=web)
    say(f"Wrote {out}. Its input is shaped (n, {', '.join(map(str, model.preparation.shape))}).")
    if model.preparation.is_drawing:
        say("It takes pictures like the training set's: unlike `predict`, it does not centre drawings.")
