import runpy
import sys
from pathlib import Path

import click

from glassnet.apps.cli.figures import (
    destination,
    print_view,
    seed_option,
)
from glassnet.apps.cli.options import force_option, option
from glassnet.errors import GlassnetError

_CLASSES = 10


@click.command
@option(
    "--recipe", "NAME", "The recipe whose network and loss are checked. By default, fast.", default="fast"
)
@option("--network", "FILE", "Run this Python file of yours, and check what it calls `network` instead.")
@option(
    "--shape",
    "N,N,N",
    "One input's height,width,channels, or its length. By default, 28,28,1.",
    default="28,28,1",
)
@seed_option
@option("--out", "FILE", "Also draw error against step size, as .png, .svg or .pdf.")
@force_option
def command(recipe: str, network: Path | None, shape: str, seed: int, out: Path | None, force: bool) -> None:
    """Compare each layer's backpropagation with central differences. The exit status is 1 if they differ."""
    from glassnet import nn
    from glassnet.explain import check_gradient
    from glassnet.training.defaults import NAMED

    sizes = [int(size) if size.strip().isdecimal() else 0 for size in shape.split(",")]
    if len(sizes) not in (1, 3) or min(sizes) < 1:
        raise GlassnetError(f"--shape {shape} is no shape. Give three numbers such as 28,28,1, or one.")
    if recipe not in NAMED:
        raise GlassnetError(f"There is no recipe {recipe!r}. Choose {', '.join(NAMED)}.")
    layers = (
        runpy.run_path(str(network)).get("network")
        if network
        else NAMED[recipe].network(tuple(sizes), _CLASSES)
    )
    if not isinstance(layers, nn.Network | nn.Layer):
        raise GlassnetError(
            f"{network} defines no network. Add a line such as: network = nn.Network(MyLayer())"
        )
    check = check_gradient(layers, tuple(sizes), NAMED[recipe].loss, seed=seed)
    print_view(check)
    if out:
        with destination(out, force, "gradcheck") as path:
            check.save(path)
    sys.exit(0 if check.passed else 1)
