"""The named recipes. Their settings were chosen on pictures held out from the training sets."""

from collections.abc import Mapping

from glassnet import nn
from glassnet.data.augmentation import Augmentation
from glassnet.errors import GlassnetError
from glassnet.training.recipe import Recipe


def _block(channels: int) -> tuple[nn.Layer, ...]:
    return nn.Conv(channels, 3, padding=1, bias=False), nn.BatchNorm(), nn.ReLU()


SOFTMAX = Recipe("softmax", init="zeros", optimizer="momentum", lr=0.03, l2=3e-4, epochs=10, min_steps=400)

SIGMOID = Recipe(
    "sigmoid",
    hidden=(50, 50),
    activation=nn.Sigmoid(),
    init="xavier",
    loss=nn.Logistic(),
    optimizer="momentum",
    lr=0.2,
    l2=1e-4,
    epochs=30,
    min_steps=1500,
)

MLP = Recipe("mlp", hidden=(1024,), init="xavier", lr=1e-3, weight_decay=0.05, epochs=10, min_steps=400)

LENET = Recipe(
    "lenet",
    convolutions=(nn.Conv(6, 5, padding=2), nn.ReLU(), nn.MaxPool(), nn.Conv(16, 5), nn.ReLU(), nn.MaxPool()),
    hidden=(120, 84),
    lr=4e-3,
    weight_decay=0.05,
    epochs=5,
    min_steps=600,
)

FAST = Recipe(
    "fast",
    convolutions=(nn.Conv(16, 5), nn.MaxPool(), nn.ReLU(), nn.Conv(32, 5), nn.MaxPool(), nn.ReLU()),
    hidden=(128,),
    init="small",
    loss=nn.CrossEntropy(smoothing=0.1),
    lr=6e-3,
    momentum=0.8,
    beta2=0.95,
    weight_decay=0.05,
    epochs=1,
    min_steps=450,
)

BEST = Recipe(
    "best",
    convolutions=(
        *_block(32),
        *_block(32),
        nn.MaxPool(),
        *_block(64),
        *_block(64),
        nn.MaxPool(),
        *_block(128),
        *_block(128),
        nn.MaxPool(3, stride=2),
    ),
    dropout=0.2,
    loss=nn.CrossEntropy(smoothing=0.1),
    optimizer="muon",
    lr=4e-3,
    weight_decay=0.2,
    epochs=15,
    min_steps=2000,
    augmentation=Augmentation(shift=0.05),
    drawing_augmentation=Augmentation(shift=0.07, rotate=12, scale=0.12, elastic=0.05),
)

RECIPES = {recipe.name: recipe for recipe in (SOFTMAX, SIGMOID, MLP, LENET, FAST, BEST)}


def find_recipe(recipe: str | Recipe, among: Mapping[str, Recipe] = RECIPES) -> Recipe:
    if isinstance(recipe, Recipe):
        return recipe
    if recipe not in among:
        raise GlassnetError(f"There is no recipe {recipe!r}. Choose {', '.join(among)}.")
    return among[recipe]
