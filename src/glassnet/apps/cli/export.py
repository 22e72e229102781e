from pathlib import Path
from typing import Annotated

import typer

from glassnet.apps.cli.output import Force, ModelArgument, check_free, say


def command(
    model_file: ModelArgument,
    out: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The file to write.")],
    force: Force = False,
) -> None:
    """Write a model as one ONNX file, for use without glassnet."""
    from glassnet.model import load_model

    check_free(out, force)
    model = load_model(model_file)
    model.export(out)
    say(f"Wrote {out}. Its input is shaped (n, {', '.join(map(str, model.preparation.shape))}).")
    if model.preparation.is_drawing:
        say("It takes pictures like the training set's: unlike `predict`, it does not centre drawings.")
