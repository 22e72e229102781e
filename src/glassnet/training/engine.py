"""What the training loop asks of an engine."""

import itertools
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.nn import Array
from glassnet.nn.randomness import Keys
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches


class Snapshot(NamedTuple):
    parameters: Array
    state: Array
    optimiser: dict[str, NDArray[Any]]  # "velocity", and for AdamW "power", each like the parameters


class Engine(Protocol):
    """Holds the parameters, the state and the optimiser's vectors while they change."""

    def run(self, batches: Batches, keys: Keys, settings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Takes a step for each batch. Returns each one's mean cost, accuracy and step norm: (steps, 3).

        `keys` is (steps, batch), and `settings` comes from `optimisers.settings`.
        """
        ...

    def snapshot(self) -> Snapshot:
        """Copies, in NumPy."""
        ...


def start_engine(model: Model, recipe: Recipe, device: str | None) -> Engine:
    if device not in (None, "cpu"):
        raise GlassnetError(f"There is no device {device!r}. Leave it out to train on the CPU.")
    from glassnet.training.cpu_engine import CpuEngine

    return CpuEngine(model, recipe)


def even_cuts(count: int, parts: int) -> list[slice]:
    """`count` things in near-equal parts. Every engine cuts batch normalisation's groups this way."""
    edges = [count * part // parts for part in range(parts + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]
