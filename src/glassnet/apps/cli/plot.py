import csv
from pathlib import Path
from typing import Any

import click

from glassnet.apps.cli import output
from glassnet.apps.cli.figures import (
    data_argument,
    destination,
    figure_option,
    label_option,
    present,
    seed_option,
    weight_names,
)
from glassnet.apps.cli.options import DATA_HELP, PATH, force_option, model_argument, option, transpose_option
from glassnet.apps.cli.output import Format
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError
from glassnet.escaping import csv_text


def _point(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise click.BadParameter("Give two numbers and a comma, such as -1,0.5.") from None


@click.group
def command() -> None:
    """Draw one view of a model, and print what it shows."""


@command.command
@click.argument("model_files", metavar="MODELS...", nargs=-1, required=True, type=PATH)
@click.option("--test", is_flag=True, help="Add the curves that `train --test-curve` recorded.")
@figure_option
@force_option
def curves(model_files: tuple[Path, ...], test: bool, out: Path | None, force: bool) -> None:
    """Cost and accuracy as training went on."""
    from glassnet import explain, load_model

    are_distinct = len({file.stem for file in model_files}) == len(model_files)
    with destination(out, force, "curves") as path:
        runs = {file.stem if are_distinct else str(file): load_model(file) for file in model_files}
        present(explain.learning_curves(runs, test=test), path)


@command.command
@model_argument
@label_option
@click.option("--raw", is_flag=True, help="Leave hidden units' random start in their pictures.")
@figure_option
@force_option
def weights(model_file: Path, label: str | None, raw: bool, out: Path | None, force: bool) -> None:
    """The first layer's weights as pictures."""
    from glassnet import explain, load_model

    with destination(out, force, "weights") as path:
        present(explain.weight_pictures(load_model(model_file), label, raw=raw), path)


@command.command(epilog=DATA_HELP)
@model_argument
@data_argument
@transpose_option
@option(
    "--pair",
    "WEIGHTS",
    'valley (the default), border, or two such as "1.W[406,3] 1.W[407,3]".',
    default="valley",
)
@click.option("--run", is_flag=True, help="Train again, and draw a plane through the whole run instead.")
@option("--momentum", "X", "By default 0.8.", float)
@option("--lr", "X", "By default, a rate that suits plain descent.", float)
@option("--momentum-lr", "X", "Momentum's own learning rate. By default, the same.", float)
@click.option(
    "--start", metavar="A,B", callback=_point, help="The two weights' first values, such as -1,0.5."
)
@click.option(
    "--paths",
    type=click.Choice(["none", "plain", "momentum", "both"]),
    help="Those to draw. By default, both.",
)
@option("--steps", "N", "By default 30.", int)
@option("--grid", "N", "Points a side: by default 50, or 25 with --run.", int)
@figure_option
@force_option
def landscape(
    model_file: Path,
    data: str,
    transpose: bool,
    pair: str,
    run: bool,
    out: Path | None,
    force: bool,
    **given: Any,
) -> None:
    """The cost over two weights, with the paths of plain descent and of momentum."""
    from glassnet import explain, load_data, load_model

    options = {name: value for name, value in given.items() if value is not None}
    if run and (pair != "valley" or options.keys() - {"grid"}):
        raise GlassnetError("--run repeats the model's own run. Leave out all options but --grid and --out.")
    with destination(out, force, "landscape") as path:
        with progress_bar() as bar:
            model, examples = load_model(model_file), load_data(data, transpose=transpose)
            view: explain.View
            if run:
                view = explain.run_plane(
                    model, examples, progress=lambda now: bar("Training", now.step, now.total), **options
                )
            else:
                view = explain.two_weight_landscape(model, examples, weight_names(pair) or pair, **options)
        present(view, path)


@command.command
@model_argument
@click.argument("picture", type=PATH)
@label_option
@figure_option
@force_option
def why(model_file: Path, picture: Path, label: str | None, out: Path | None, force: bool) -> None:
    """The parts of a picture that mattered for the answer, and each layer's activations."""
    from glassnet import explain, load_model

    with destination(out, force, "why") as path:
        with progress_bar():
            view = explain.why_this_answer(load_model(model_file), picture, label)
        present(view, path)


@command.command
@option("--depth", "N", "The depth at which the width is varied. By default 4.", int, default=4)
@option("--width", "N", "The width at which the depth is varied. By default 4.", int, default=4)
@figure_option
@force_option
def cost(depth: int, width: int, out: Path | None, force: bool) -> None:
    """What a gradient costs by backpropagation, by a pass per weight, and path by path."""
    from glassnet import explain

    with destination(out, force, "cost") as path:
        present(explain.gradient_cost(depth=depth, width=width), path)


@command.command(epilog=DATA_HELP)
@model_argument
@data_argument
@transpose_option
@figure_option
@force_option
def health(model_file: Path, data: str, transpose: bool, out: Path | None, force: bool) -> None:
    """Saturated and dead units, and the size of the gradient, in each layer."""
    from glassnet import explain, load_data, load_model

    with destination(out, force, "health") as path:
        with progress_bar():
            view = explain.check_health(load_model(model_file), load_data(data, transpose=transpose))
        present(view, path)


@command.command(epilog=DATA_HELP)
@model_argument
@data_argument
@transpose_option
@figure_option
@force_option
def mistakes(model_file: Path, data: str, transpose: bool, out: Path | None, force: bool) -> None:
    """The confusion matrix, the most confident errors, and calibration."""
    from glassnet import explain, load_data, load_model

    with destination(out, force, "mistakes") as path:
        with progress_bar():
            view = explain.find_mistakes(load_model(model_file), load_data(data, transpose=transpose))
        present(view, path)


@command.command(epilog=DATA_HELP)
@model_argument
@data_argument
@transpose_option
@click.option("--list", "table", metavar="FILE", type=PATH, help="List every doubted label in a .csv.")
@figure_option
@force_option
def labels(
    model_file: Path, data: str, transpose: bool, table: Path | None, out: Path | None, force: bool
) -> None:
    """The training labels that are most likely wrong."""
    from glassnet import explain, load_data, load_model

    if table:
        if table.suffix.lower() != ".csv":
            raise GlassnetError(f"{table} does not end in .csv. Rename it.")
        output.check_free(table, force)
    with destination(out, force, "labels") as path:
        with progress_bar():
            examples = load_data(data, transpose=transpose)
            view = explain.suspect_labels(examples, load_model(model_file))
        if table:
            files = examples.train.files
            with output.results(table, Format.CSV) as stream:
                rows = csv.writer(stream, lineterminator="\n")
                rows.writerow(["index", "file", "label", "looks_like", "confidence"])
                for index, label, other, confidence in view.worst(None):
                    names = str(files[index].path) if files else "", label, other
                    rows.writerow([index, *map(csv_text, names), round(confidence, 4)])
        present(view, path)


@command.command("map", epilog=DATA_HELP)
@model_argument
@data_argument
@option("--points", "N", "How many examples to map. By default 1,000.", int, default=1000)
@seed_option
@transpose_option
@figure_option
@force_option
def data_map(
    model_file: Path, data: str, points: int, seed: int, transpose: bool, out: Path | None, force: bool
) -> None:
    """The data as the network sees it, in two dimensions, with the mistakes marked."""
    from glassnet import explain, load_data, load_model

    with destination(out, force, "map") as path:
        with progress_bar():
            model, examples = load_model(model_file), load_data(data, transpose=transpose)
            view = explain.data_map(model, examples, points=points, seed=seed)
        present(view, path)


@command.command(epilog=DATA_HELP)
@data_argument
@option("--recipe", "NAME", "As for train, like the next five options.")
@option("--optimizer", "NAME", "sgd, momentum, adamw or muon.")
@option("--momentum", "X", "From 0 up to 1.", float)
@option("--batch-size", "N", "Examples in each step.", int)
@option("--init", "NAME", "he, xavier, small, uniform, zeros, or a constant.")
@option("--schedule", "NAME", "constant or one-cycle.")
@option("--steps", "N", "In each run. By default 100, or fewer for a large network.", int)
@seed_option
@transpose_option
@figure_option
@force_option
def rates(data: str, transpose: bool, out: Path | None, force: bool, **options: Any) -> None:
    """The same short run at each of many learning rates, and the one to try."""
    from glassnet import explain, load_data

    with destination(out, force, "rates") as path:
        with progress_bar() as bar:
            view = explain.sweep_rates(load_data(data, transpose=transpose), progress=bar, **options)
        present(view, path)
