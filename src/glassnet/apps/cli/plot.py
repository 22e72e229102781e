import csv
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from glassnet.apps.cli import output
from glassnet.apps.cli.figures import DataArgument, FigureOption, LabelOption, destination, present
from glassnet.apps.cli.output import Force, Format, ModelArgument
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError

command = typer.Typer(no_args_is_help=True, help="Draw one view of a model, and print what it shows.")


@command.command()
def curves(
    model_files: Annotated[list[Path], typer.Argument(metavar="MODELS...", help="The runs to overlay.")],
    test: Annotated[
        bool, typer.Option("--test", help="Add the curves that `train --test-curve` recorded.")
    ] = False,
    out: FigureOption = None,
    force: Force = False,
) -> None:
    """Cost and accuracy as training went on."""
    from glassnet import explain, load_model

    are_distinct = len({file.stem for file in model_files}) == len(model_files)
    with destination(out, force, "curves") as path:
        runs = {file.stem if are_distinct else str(file): load_model(file) for file in model_files}
        present(explain.learning_curves(runs, test=test), path)


@command.command()
def weights(
    model_file: ModelArgument, label: LabelOption = None, out: FigureOption = None, force: Force = False
) -> None:
    """The first layer's weights as pictures."""
    from glassnet import explain, load_model

    with destination(out, force, "weights") as path:
        present(explain.weight_pictures(load_model(model_file), label), path)


@command.command()
def landscape(
    model_file: ModelArgument,
    data: DataArgument,
    pair: Annotated[
        str,
        typer.Option(
            metavar="WEIGHTS", help='valley, border, or two weights such as "1.W[406,3] 1.W[407,3]".'
        ),
    ] = "valley",
    run: Annotated[
        bool, typer.Option("--run", help="Train again, and draw a plane through the whole run.")
    ] = False,
    momentum: Annotated[float | None, typer.Option(metavar="X", help="By default 0.8.")] = None,
    lr: Annotated[
        float | None, typer.Option(metavar="X", help="By default, one that suits plain descent.")
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="By default 30.")] = None,
    grid: Annotated[
        int | None, typer.Option(metavar="N", help="Points a side: 50, or 25 with --run.")
    ] = None,
    out: FigureOption = None,
    force: Force = False,
) -> None:
    """The cost over two weights, with the paths of plain descent and of momentum."""
    from glassnet import explain, load_data, load_model

    if run and (pair != "valley" or {momentum, lr, steps} != {None}):
        raise GlassnetError(
            "--run repeats the model's own run. Leave out --pair, --momentum, --lr and --steps."
        )
    given = {"momentum": momentum, "lr": lr, "steps": steps, "grid": grid}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    with destination(out, force, "landscape") as path:
        with progress_bar() as bar:
            model, examples = load_model(model_file), load_data(data)
            view: explain.View
            if run:
                view = explain.run_plane(
                    model, examples, progress=lambda now: bar("Training", now.step, now.total), **options
                )
            else:
                view = explain.two_weight_landscape(
                    model, examples, re.findall(r"\d[^]]*]", pair) or pair, **options
                )
        present(view, path)


@command.command()
def why(
    model_file: ModelArgument,
    picture: Annotated[Path, typer.Argument(metavar="PICTURE")],
    label: LabelOption = None,
    out: FigureOption = None,
    force: Force = False,
) -> None:
    """The parts of a picture that mattered for the answer, and each layer's activations."""
    from glassnet import explain, load_model

    with destination(out, force, "why") as path:
        with progress_bar():
            view = explain.why_this_answer(load_model(model_file), picture, label)
        present(view, path)


@command.command()
def cost(
    depth: Annotated[int, typer.Option(metavar="N", help="The depth at which the width is varied.")] = 4,
    width: Annotated[int, typer.Option(metavar="N", help="The width at which the depth is varied.")] = 4,
    out: FigureOption = None,
    force: Force = False,
) -> None:
    """What a gradient costs by backpropagation, by a pass per weight, and path by path."""
    from glassnet import explain

    with destination(out, force, "cost") as path:
        present(explain.gradient_cost(depth=depth, width=width), path)


@command.command()
def health(
    model_file: ModelArgument, data: DataArgument, out: FigureOption = None, force: Force = False
) -> None:
    """Saturated and dead units, and the size of the gradient, in each layer."""
    from glassnet import explain, load_data, load_model

    with destination(out, force, "health") as path:
        with progress_bar():
            view = explain.check_health(load_model(model_file), load_data(data))
        present(view, path)


@command.command()
def mistakes(
    model_file: ModelArgument, data: DataArgument, out: FigureOption = None, force: Force = False
) -> None:
    """The confusion matrix, the most confident errors, and calibration."""
    from glassnet import explain, load_data, load_model

    with destination(out, force, "mistakes") as path:
        with progress_bar():
            view = explain.find_mistakes(load_model(model_file), load_data(data))
        present(view, path)


@command.command()
def labels(
    model_file: ModelArgument,
    data: DataArgument,
    table: Annotated[
        Path | None, typer.Option("--list", metavar="FILE.csv", help="List every doubted label.")
    ] = None,
    out: FigureOption = None,
    force: Force = False,
) -> None:
    """The training labels that are most likely wrong."""
    from glassnet import explain, load_data, load_model

    if table:
        output.choose_format(Format.CSV, table)
        output.check_free(table, force)
    with destination(out, force, "labels") as path:
        with progress_bar():
            examples = load_data(data)
            view = explain.suspect_labels(examples, load_model(model_file))
        present(view, path)
    if table:
        files = examples.train.files
        with output.results(table, Format.CSV) as stream:
            rows = csv.writer(stream, lineterminator="\n")
            rows.writerow(["index", "file", "label", "looks_like", "confidence"])
            for index, label, other, confidence in view.worst(None):
                names = str(files[index].path) if files else "", label, other
                rows.writerow([index, *map(output.csv_text, names), round(confidence, 4)])
