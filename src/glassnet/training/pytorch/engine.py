"""Steps on a PyTorch device. The data, its augmentation and each step's figures stay on it throughout."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.nn.fused.feeding import storable
from glassnet.nn.layout import Packing
from glassnet.nn.losses import Targets
from glassnet.nn.randomness import Keys
from glassnet.training import optimisers
from glassnet.training.engine import Snapshot, even_cuts, starting_optimiser, warp_mixtures
from glassnet.training.optimisers import BETA2, DECAY, EPSILON, L2, MOMENTUM, RATE, STATE_RATE
from glassnet.training.pytorch.devices import add_over_ranks, convolutions, join_ranks
from glassnet.training.pytorch.layers import LAYERS, LOSSES, Share, forward
from glassnet.training.pytorch.muon import Muon
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches


class TorchEngine:
    def __init__(self, model: Model, recipe: Recipe, device: torch.device) -> None:
        for part in (*model.network.walk(), model.loss):
            if type(part) not in LAYERS and type(part) not in LOSSES:
                raise GlassnetError(
                    f"{type(part).__name__} is written in NumPy, so PyTorch cannot run it. "
                    "Leave the device out to train it on glassnet's own engine."
                )
        self._model, self._recipe, self._layout, self._device = model, recipe, model.layout, device
        self._rank, self._ranks = join_ranks(device)
        self._parameters, self._state = self._upload(model.parameters), self._upload(model.state)
        self._optimiser = {
            name: self._upload(vector) for name, vector in starting_optimiser(model, recipe).items()
        }
        self._mean, self._std = (
            self._upload(np.array(v, "f4")) for v in (model.preparation.mean, model.preparation.std)
        )
        self._dtype: torch.dtype = getattr(torch, recipe.precision)
        matrices = optimisers.muon_matrices(recipe, self._layout.parameters)
        self._muon = Muon(matrices, device, self._dtype) if matrices else None
        self._random = torch.Generator(device)
        self._resident: dict[str, tuple[NDArray[Any], Tensor]] = {}

    @property
    def is_remote(self) -> bool:
        return self._device.type != "cpu"

    def snapshot(self) -> Snapshot:
        optimiser = {name: _download(vector) for name, vector in self._optimiser.items()}
        return Snapshot(_download(self._parameters), _download(self._state), optimiser)

    def run(self, batches: Batches, keys: Keys, settings: NDArray[np.float32]) -> NDArray[np.float32]:
        share = self._share(batches.order.shape[1])
        own = batches.order[:, share.pictures]
        inputs, targets = self._keep("inputs", batches.inputs), self._keep("targets", batches.targets)
        order, warps = self._upload(own.astype(np.int64)), self._warps(batches, keys[:, share.pictures])
        report = []
        with convolutions(exact=self._dtype == torch.float32):
            for step, row in enumerate(settings.tolist()):
                self._random.manual_seed(int(keys[step, 0]))
                x = (inputs[order[step]] - self._mean) / self._std
                if warps and len(x):
                    x = _resampled(x, warps[0][step] @ warps[1])
                sums = self._sums(x, targets[order[step]], batches.targets[own[step]], share)
                if self._ranks > 1:
                    add_over_ranks(sums)
                gradient, observed, totals = (sums / share.batch).split(
                    [len(self._parameters), len(self._state), 2]
                )
                self._state.lerp_(observed, row[STATE_RATE])
                report.append(torch.cat([totals, self._update(gradient, row)[None]]))
        return _download(torch.stack(report))

    def _share(self, batch: int) -> Share:
        """Whole groups, if there are statistics to take. A rank may get nothing of a short batch."""
        groups = even_cuts(
            batch, math.ceil(batch / self._recipe.group_size) if len(self._state) else self._ranks
        )
        own = groups[even_cuts(len(groups), self._ranks)[self._rank]]
        pictures = slice(own[0].start, own[-1].stop) if own else slice(0, 0)
        return Share(batch, pictures, [group.stop - group.start for group in own], self._random, self._dtype)

    def _warps(self, batches: Batches, keys: Keys) -> tuple[Tensor, Tensor] | None:
        mixtures, augmentation = warp_mixtures(self._recipe, batches, keys), self._recipe.augmentation
        if mixtures is None or augmentation is None:
            return None
        return self._upload(mixtures), self._upload(augmentation.fields(batches.inputs.shape[1:]))

    def _sums(self, x: Tensor, targets: Tensor, on_host: Targets, share: Share) -> Tensor:
        """Over this rank's pictures: the gradient, the observed statistics, the cost and the number right."""
        parameters, observed = self._parameters.detach().requires_grad_(), torch.zeros_like(self._state)
        if not len(x):
            return x.new_zeros(len(parameters) + len(observed) + 2)
        arrays = zip(
            _by_layer(self._layout.parameters, parameters),
            _by_layer(self._layout.state, observed),
            strict=True,
        )
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            for layer, (weights, statistics) in zip(self._model.network.layers, arrays, strict=True):
                x = forward(layer, x, weights | statistics, share)
        cost, right = LOSSES[type(self._model.loss)](self._model.loss, x.float(), targets, on_host)
        (gradient,) = torch.autograd.grad(cost, parameters)
        return torch.cat(
            [gradient, len(x) * observed, cost.detach()[None], right.sum(dtype=torch.float32)[None]]
        )

    def _update(self, gradient: Tensor, row: list[float]) -> Tensor:
        """The rule in `optimisers`. Returns the step's norm."""
        before, velocity = self._parameters.clone(), self._optimiser["velocity"]
        for place, decays in optimisers.stretches(self._recipe, self._layout.parameters):
            parameters, slope = self._parameters[place], gradient[place]
            if decays and row[L2]:
                slope.add_(parameters, alpha=row[L2])
            if decays and row[DECAY]:
                parameters.mul_(1 - row[DECAY])
            direction = torch.add(slope, velocity[place], alpha=row[MOMENTUM], out=velocity[place])
            if "power" in self._optimiser:
                power = self._optimiser["power"][place].lerp_(slope.square(), 1 - row[BETA2])
                direction = direction / power.sqrt().add_(row[EPSILON])
            parameters.sub_(direction, alpha=row[RATE])
        if self._muon:
            self._muon.step(row, self._parameters, gradient, velocity)
        return torch.dist(self._parameters, before)

    def _keep(self, name: str, array: NDArray[Any]) -> Tensor:
        """A source that hands over the same array again does not pay for its upload again."""
        if name not in self._resident or self._resident[name][0] is not array:
            self._resident[name] = array, self._upload(storable(array) if name == "inputs" else array)
        return self._resident[name][1]

    def _upload(self, array: Any) -> Tensor:
        return torch.tensor(array, device=self._device)


def _download(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.to("cpu", copy=True).numpy()


def _by_layer(packing: Packing, flat: Tensor) -> list[dict[str, Tensor]]:
    """Views of `flat`, from one split, whose backward pass is a single concatenation."""
    layers: list[dict[str, Tensor]] = [{} for _ in packing.specs]
    pieces = flat.split([place.stop - place.start for place in packing.slices.values()])
    for (index, name), piece in zip(packing.slices, pieces, strict=True):
        layers[index][name] = piece.view(packing.specs[index][name].shape)
    return layers


def _resampled(x: Tensor, coordinates: Tensor) -> Tensor:
    """`coordinates` is (batch, 2, height * width), in pixels down and across."""
    batch, height, width, _ = x.shape
    down, across = coordinates.view(batch, 2, height, width).unbind(1)
    grid = torch.stack([across * (2 / max(width - 1, 1)), down * (2 / max(height - 1, 1))], dim=-1) - 1
    return functional.grid_sample(x.movedim(-1, 1), grid, padding_mode="border", align_corners=True).movedim(
        1, -1
    )
