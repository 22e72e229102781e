"""What the training loop asks of an engine."""

import importlib.util
import itertools
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError, install_command, loading
from glassnet.model import Model
from glassnet.nn import Array
from glassnet.nn.randomness import Keys, fold
from glassnet.training.optimisers import is_adaptive
from glassnet.training.ranks import is_distributed
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches

if TYPE_CHECKING:
    import torch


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


def start_engine(model: Model, recipe: Recipe, device: str | None) -> Engine:
    if (found := find_device(device)) is None:
        from glassnet.training.cpu_engine import CpuEngine

        return CpuEngine(model, recipe)
    from glassnet.training.pytorch.engine import TorchEngine

    return TorchEngine(model, recipe, found)


def find_device(name: str | None) -> torch.device | None:
    """The PyTorch device of this name, or None for our own engine. One that is not there is an error."""
    name = (name or "cpu").lower()
    if name == "cpu" and not is_distributed():
        return None
    if not importlib.util.find_spec("torch"):
        raise GlassnetError(
            f"The device {name!r} needs PyTorch. Run `{install_command('torch')}`, "
            "or leave the device out to train on the CPU."
        )
    with loading("PyTorch"):
        from glassnet.training.pytorch.devices import open_device

    return open_device(name)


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
