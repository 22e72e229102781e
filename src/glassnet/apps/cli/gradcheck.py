import runpy
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from glassnet.apps.cli.figures import destination, present, print_view, seed_option, weight_names
from glassnet.apps.cli.options import DATA_HELP, force_option, option, transpose_option
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet import nn
    from glassnet.data import Dataset
    from glassnet.explain.gradcheck import GradientCheck
    from glassnet.explain.side_by_side import SideBySide
    from glassnet.training.recipe import Recipe

_CLASSES = 10


@click.command(epilog=DATA_HELP)
@click.argument("data", required=False)
@option("--recipe", "NAME", "The recipe whose network and loss are checked. By default, fast.")
@option("--network", "FILE", "Run this Python file of yours, and check what it calls `network` instead.")
@option("--shape", "N,N,N", "Without DATA: an input's height,width,channels, or length. By default, 28,28,1.")
@option("--model", "FILE", "With DATA: a trained model, in place of a new network.")
@option(
    "--weights", "NAMES", 'With DATA: those to check, such as "1.W[406,3] 1.b[3]". By default, any eight.'
)
@option("--step", "H", "With DATA: the finite difference's step. By default, 1e-6.", float)
@transpose_option
@seed_option
@option("--out", "FILE", "Also draw the result, and error against step size, as .png, .svg or .pdf.")
@force_option
def command(
    data: str | None,
    recipe: str | None,
    network: Path | None,
    shape: str | None,
    model: Path | None,
    weights: str | None,
    step: float | None,
    transpose: bool,
    seed: int,
    out: Path | None,
    force: bool,
) -> None:
    """Compare backpropagation with central differences. The exit status is 1 if they differ.

    Without DATA, each layer is checked on random inputs. With DATA, such as sample, a few weights' two
    gradients are shown side by side, on one example of each class.
    """
    if data is None and (model or weights or step is not None):
        raise GlassnetError("--model, --weights and --step need data. Try: glassnet gradcheck sample ...")
    if data and shape:
        raise GlassnetError("The data has its own shape. Leave out --shape.")
    if model and (recipe or network):
        raise GlassnetError("A model has its own network. Leave out --recipe and --network.")
    with destination(out, force, "gradcheck") if out else nullcontext() as path:
        chosen, own = _recipe(recipe or "fast"), _own_network(network) if network else None
        check: GradientCheck | SideBySide
        if data:
            from glassnet import load_data

            check = _on_examples(
                load_data(data, transpose=transpose), model, chosen, own, weights, step, seed
            )
        else:
            check = _on_noise(shape or "28,28,1", chosen, own, seed)
        present(check, path) if path else print_view(check)
    sys.exit(0 if check.passed else 1)


def _recipe(name: str) -> Recipe:
    from glassnet.training.defaults import NAMED

    if name not in NAMED:
        raise GlassnetError(f"There is no recipe {name!r}. Choose {', '.join(NAMED)}.")
    return NAMED[name]


def _own_network(file: Path) -> nn.Network:
    from glassnet import nn

    layers = runpy.run_path(str(file)).get("network")
    if not isinstance(layers, nn.Network | nn.Layer):
        raise GlassnetError(f"{file} defines no network. Add a line such as: network = nn.Network(MyLayer())")
    return nn.Network(layers) if isinstance(layers, nn.Layer) else layers


def _on_noise(shape: str, recipe: Recipe, own: nn.Network | None, seed: int) -> GradientCheck:
    from glassnet.explain import check_gradient

    sizes = tuple(int(size) if size.strip().isdecimal() else 0 for size in shape.split(","))
    if len(sizes) not in (1, 3) or min(sizes) < 1:
        raise GlassnetError(f"--shape {shape} is no shape. Give three numbers such as 28,28,1, or one.")
    return check_gradient(own or recipe.network(sizes, _CLASSES), sizes, recipe.loss, seed=seed)


def _on_examples(
    examples: Dataset,
    model_file: Path | None,
    recipe: Recipe,
    own: nn.Network | None,
    weights: str | None,
    step: float | None,
    seed: int,
) -> SideBySide:
    from glassnet import explain, load_model
    from glassnet.data.preparation import Preparation
    from glassnet.explain.differences import STEP
    from glassnet.training.initialisation import untrained

    if model_file:
        model = load_model(model_file)
    else:
        preparation = Preparation.learn(examples.train.inputs)
        model = untrained(recipe, preparation, preparation.shape, examples.classes, seed, own)
    names = (weight_names(weights) or [weights]) if weights else []
    return explain.compare_gradient(model, examples, names, step=STEP if step is None else step, seed=seed)
