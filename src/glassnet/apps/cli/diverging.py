"""What `train` does when the cost explodes: it looks for a learning rate that works."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from glassnet.apps.cli.output import say
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.data import Dataset


@contextmanager
def suggesting_a_rate(
    data: Dataset, options: Mapping[str, Any], progress: Callable[[str, int, int], None]
) -> Iterator[None]:
    """`options` are the command's. The sweep starts afresh on the kernels, so it does not suit every run."""
    from glassnet.training.loop import Diverged
    from glassnet.training.recipe import Recipe

    try:
        yield
    except Diverged as error:
        if any(options.get(name) for name in ("resume", "device", "weights")):
            raise
        from glassnet.explain.rates import sweep_rates

        say("The cost exploded. Trying short runs at other learning rates; Ctrl-C skips that.")
        with suppress(GlassnetError, KeyboardInterrupt):
            names = {*vars(Recipe()), "plain", "smoothing"} - {"patience"}
            fields = {name: value for name, value in options.items() if name in names}
            sweep = sweep_rates(data, options["recipe"], progress=progress, **fields)
            if (rate := sweep.suggestion) and rate < sweep.recipe.lr:
                error.args = (
                    f"The learning rate, {sweep.recipe.lr:g}, is too large. Train again with --lr {rate:g}, "
                    "which did well in a short run. `glassnet plot rates` draws all such runs.",
                )
        raise
