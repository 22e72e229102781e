"""A model with its starting weights."""

from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError
from glassnet.model import Classes, Model
from glassnet.nn import Network, Shape
from glassnet.training.recipe import Recipe

MOST_WEIGHTS = 500_000_000


def untrained(
    recipe: Recipe,
    preparation: Preparation,
    shape: Shape,
    classes: tuple[str, ...],
    seed: int,
    network: Network | None = None,
) -> Model:
    """`shape` is that of the network's input. Without a `network`, the recipe's own is used."""
    network = network or recipe.network(shape, len(classes))
    layout = network.layout(shape)
    if layout.output_shape != (len(classes),):
        raise GlassnetError(
            f"The network's output has shape {layout.output_shape}, but there are {len(classes)} classes. "
            f"End it with Flatten(), Dense({len(classes)})."
        )
    if layout.parameters.size > MOST_WEIGHTS:
        raise GlassnetError(
            f"The network has {layout.parameters.size:,} weights, over {MOST_WEIGHTS:,}. Use fewer units."
        )
    parameters = layout.parameters.start(recipe.init, seed)
    return Model(preparation, network, parameters, layout.state.start(), Classes(classes), recipe.loss)
