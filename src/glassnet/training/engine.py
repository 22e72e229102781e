"""What the training loop asks of an engine."""

import itertools
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from glassnet.model import Model
from glassnet.nn import Array
from glassnet.nn.randomness import Keys, fold
from glassnet.training.optimisers import is_adaptive
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches


class Snapshot(NamedTuple):
    parameters: Array
    state: Array
    optimiser: dict[str, NDArray[Any]]  # "velocity", and for AdamW "power", each like the parameters


class Engine(Protocol):
    """Holds the parameters, the state and the optimiser's vectors while they change."""

    @property
    def is_remote(self) -> bool:
        """Whether hearing back from it means waiting for a device. If so, it is given whole epochs."""
        ...

    def run(self, batches: Batches, keys: Keys, settings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Takes a step for each batch. Returns each one's mean cost, accuracy and step norm: (steps, 3).

        `keys` is (steps, batch), and `settings` comes from `optimisers.settings`.
        """
        ...

    def snapshot(self) -> Snapshot:
        """Copies, in NumPy."""
        ...


def starting_optimiser(model: Model, recipe: Recipe) -> dict[str, Array]:
    names = ("velocity", "power") if is_adaptive(recipe) else ("velocity",)
    return {name: model.optimiser.get(name, np.zeros_like(model.parameters)) for name in names}


def warp_mixtures(recipe: Recipe, batches: Batches, keys: Keys) -> NDArray[np.float32] | None:
    """Each picture's distortion. Only pictures are augmented, never rows of numbers."""
    if recipe.augmentation is None or batches.inputs.dtype != np.uint8 or batches.inputs.ndim != 4:
        return None
    return recipe.augmentation.mixtures(fold(keys, -1), batches.inputs.shape[1:])


def even_cuts(count: int, parts: int) -> list[slice]:
    """`count` things in near-equal parts. Every engine cuts batch normalisation's groups this way."""
    edges = [count * part // parts for part in range(parts + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]
