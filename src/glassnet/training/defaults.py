"""Which recipe and backbone suit the data."""

from pathlib import Path
from typing import TYPE_CHECKING

from glassnet import nn
from glassnet.data import Split
from glassnet.data.augmentation import Augmentation
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError
from glassnet.training.recipe import Recipe
from glassnet.training.recipes import FAST, MLP, RECIPES, find_recipe

if TYPE_CHECKING:
    from glassnet.backbones import Backbone

# Heavy smoothing makes the head aim at finite logits, like a regression. With few pictures for each of many
# features, that cross-validates better than pushing the classes ever further apart.
TRANSFER = Recipe(
    "transfer",
    backbone="dinov2",
    cross_validate=True,
    init="zeros",
    loss=nn.CrossEntropy(smoothing=0.3),
    optimizer="momentum",  # unlike Adam, it never leaves the span of the pictures that it learns from
    lr=4,
    momentum=0.9,
    batch_size=512,
    epochs=30,
    min_steps=150,
)
ALEXNET = Recipe(
    "alexnet",
    backbone="alexnet",
    hidden=(50,),
    init="xavier",
    loss=nn.CrossEntropy(smoothing=0.1),
    lr=5e-4,
    weight_decay=30.0,  # with so many inputs, the random start would otherwise outweigh all that is learned
    batch_size=32,
    min_steps=300,
)
MLP_FOR_PHOTOS = MLP.override(
    loss=nn.CrossEntropy(smoothing=0.1),
    lr=2e-4,
    weight_decay=10.0,
    batch_size=64,
    min_steps=900,
    augmentation=Augmentation(shift=0.03, rotate=6, scale=0.05),
)

NAMED = RECIPES | {recipe.name: recipe for recipe in (ALEXNET, TRANSFER)}
_SMALL_SIDE, _MANY = 64, 1000


def choose_recipe(
    asked: str | Recipe | None, examples: Split, has_network: bool, has_backbone: bool
) -> Recipe:
    """The recipe that was asked for. By default: `transfer` for photos, `mlp` for rows, otherwise `fast`."""
    if asked is None:
        if examples.inputs.ndim == 2:
            return MLP
        return TRANSFER if (has_backbone or _are_photos(examples)) and not has_network else FAST
    if asked == "mlp" and not has_backbone and _are_photos(examples):
        return MLP_FOR_PHOTOS
    return find_recipe(asked, NAMED)


def _are_photos(examples: Split) -> bool:
    """Picture files, unless they are small and grey, and either drawings or many."""
    if examples.files is None:
        return False
    small = sum(file.side <= _SMALL_SIDE for file in examples.files) > len(examples) / 2
    if not small or examples.inputs.shape[3] != 1:
        return True
    return len(examples) < _MANY and not Preparation.learn(examples.inputs).is_drawing


def choose_backbone(recipe: Recipe, weights: Path | None) -> Backbone | None:
    if recipe.backbone is None:
        if weights:
            raise GlassnetError(
                f"The recipe {recipe.name} has no backbone to give weights to. Add --backbone."
            )
        return None
    from glassnet.backbones import Backbone

    return Backbone.pretrained(recipe.backbone, weights)
