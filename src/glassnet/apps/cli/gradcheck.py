import runpy
from pathlib import Path
from typing import Annotated

import typer

from glassnet.apps.cli.figures import destination, print_view
from glassnet.apps.cli.output import Force
from glassnet.errors import GlassnetError

_CLASSES = 10


def command(
    recipe: Annotated[
        str, typer.Option(metavar="NAME", help="The recipe whose network and loss are checked.")
    ] = "fast",
    network: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.py", help="Run this file of yours, and check what it calls `network` instead."
        ),
    ] = None,
    shape: Annotated[
        str, typer.Option(metavar="N,N,N", help="One input: height,width,channels or features.")
    ] = "28,28,1",
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw error against step size.")
    ] = None,
    force: Force = False,
) -> None:
    """Compare each layer's backpropagation with central differences. The exit status is 1 if they differ."""
    from glassnet import nn
    from glassnet.explain import check_gradient
    from glassnet.training.choosing import NAMED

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
    raise typer.Exit(0 if check.passed else 1)
