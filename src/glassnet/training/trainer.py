"""A training loop of one's own: give a batch, take a step."""

import math
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassnet.arguments import checked
from glassnet.data import Data, load_data
from glassnet.data.wording import some_of
from glassnet.errors import GlassnetError
from glassnet.model import Calibration, Model, Record
from glassnet.model.arrays import as_inputs
from glassnet.nn import Array, Network
from glassnet.nn.randomness import Keys, batch_keys
from glassnet.training import optimisers
from glassnet.training.devices import find_engine, is_plain
from glassnet.training.learner import Learner
from glassnet.training.loop import Diverged
from glassnet.training.recipe import Recipe
from glassnet.training.recipes import FAST, MLP, find_recipe
from glassnet.training.settings import Settings
from glassnet.training.sources import Batches

_AHEAD = 128  # steps whose keys and settings are worked out at once, since one at a time is slow


class Trainer:
    """Takes steps on the batches that you give it, on the same kernels as `train`.

    It starts from new weights that suit some data, or from a model's. `recipe`, `network` and `options` are
    as for `train`, but there is no schedule: each step uses `lr`, which you may change at any time.
    `accuracy` is that of the latest batch, and `steps` counts them.

    >>> import glassnet
    >>> data = glassnet.load_data("sample")
    >>> x, y = data.train.inputs, data.train.labels
    >>> trainer = glassnet.Trainer(data, "softmax")
    >>> costs = [trainer.step(x[start::50], y[start::50]) for start in range(50)]
    >>> trainer.lr /= 10
    >>> trainer.gradients(x[:100], y[:100])["1.W"].shape
    (784, 10)
    >>> trainer.model.evaluate(data).accuracy > 0.8
    True
    """

    @checked
    def __init__(
        self,
        start: Model | Data = "sample",
        recipe: Annotated[str | Recipe | None, "Arrays go in as one pair: Trainer((x, y))."] = None,
        *,
        network: Network | None = None,
        seed: int = 0,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        if device.lower() not in ("cpu", "numpy"):
            raise GlassnetError(f"A Trainer runs on cpu or numpy. For {device}, train model.to_torch().")
        for name in options.keys() & {"epochs", "batch_size", "schedule", "patience", "min_step_norm"}:
            raise GlassnetError(f"In a loop of your own, {name} is up to the loop. Leave it out.")
        if isinstance(start, Model):
            model, recipe = _from_model(start, recipe, network, options)
        else:
            model, recipe = _from_data(start, recipe, network, int(seed), options)
        if model.backbone or recipe.backbone:
            raise GlassnetError("A Trainer takes no backbone. Train it on rows from model.embed(pictures).")
        self._recipe = recipe.suited_to(model.preparation).override(schedule="constant")
        self._start = replace(model, loss=recipe.loss, uses_kernels=not is_plain(device))
        self._seed, self._start_engine = int(seed), find_engine(device)
        self._engine = self._start_engine(self._start, self._recipe)
        self._are_numbered = all(name.removeprefix("-").isdecimal() for name in model.classes)
        self._indices: dict[int | str, int] = {
            key: index
            for index, name in enumerate(model.classes)
            for key in (name, int(name) if self._are_numbered else index)
        }
        self._batches: Batches | None = None
        self._largest = 0  # batch so far
        self._ahead: dict[tuple[int, int], tuple[Keys, Array]] = {}
        self.lr, self.steps, self.accuracy = recipe.lr, 0, math.nan

    def step(self, x: ArrayLike, y: ArrayLike) -> float:
        """One step on one batch. Returns its mean cost, from before the step.

        `x` is pictures of the model's size, or rows. `y` is their classes' names; unless those are numbers,
        an index into the classes will do.
        """
        if not 0 <= self.lr < math.inf:
            raise GlassnetError(f"lr is {self.lr}, but it must be 0 or more.")
        batches = self._batch(x, y)
        keys, settings = self._next(batches.order.size)
        report = self._engine.run(batches, keys, optimisers.at_rate(settings, self.lr))
        cost, self.accuracy, _ = report[0].tolist()
        self.steps += 1
        if not math.isfinite(cost):
            raise Diverged(f"The cost exploded by step {self.steps}. Start again, with lr below {self.lr:g}.")
        return float(cost)

    def gradients(self, x: ArrayLike, y: ArrayLike) -> dict[str, Array]:
        """The gradient of a batch's mean cost, without L2, under names such as "0.W". Nothing moves."""
        batches = self._batch(x, y)
        keys, settings = self._next(batches.order.size)
        # After a step with no rate and no momentum, the velocity is the gradient.
        probe = self._start_engine(self.model, self._recipe.override(optimizer="sgd"))
        probe.run(batches, keys, np.zeros_like(settings))
        return self._start.layout.parameters.named(probe.snapshot().optimiser["velocity"])

    @property
    def model(self) -> Model:
        """The model as it is now. Its confidence is not calibrated, nor does it know what it was shown."""
        parameters, state, _ = self._engine.snapshot()
        record = Record(self._start.record.data, recipe=self._recipe.describe() | {"lr": self.lr})
        changes: dict[str, Any] = {"calibration": Calibration(), "record": record, "optimiser": {}}
        return replace(self._start, parameters=parameters, state=state, **changes)

    def _batch(self, x: ArrayLike, y: ArrayLike) -> Batches:
        inputs, labels = self._inputs(x), self._labels(y)
        if len(inputs) != len(labels) or not len(labels):
            raise GlassnetError(
                f"x has {len(inputs)} examples, and y {len(labels)} labels. Give one for each."
            )
        # Both engines read a batch where it lies, and the kernels' tapes are written once for each place.
        if self._batches is None or self._batches.order.size != len(labels):
            order = np.arange(len(labels), dtype=np.int32)[None]
            self._batches = Batches(np.empty(inputs.shape, inputs.dtype), np.empty_like(order[0]), order)
        self._batches.inputs[:], self._batches.targets[:] = inputs, labels
        return self._batches

    def _inputs(self, x: Any) -> NDArray[Any]:
        preparation = self._start.preparation
        if len(preparation.shape) == 1:
            return preparation.rows(x)
        tones = as_inputs(x, preparation)
        return tones if tones.dtype == np.uint8 else np.rint(tones).clip(0, 255).astype(np.uint8)

    def _labels(self, y: ArrayLike) -> list[int]:
        labels = np.ravel(y).tolist()
        try:
            return list(map(self._indices.__getitem__, labels))
        except KeyError as error:
            some = some_of(self._start.classes)
            raise GlassnetError(f"y holds {error}, which is none of the classes ({some}).") from None

    def _next(self, batch: int) -> tuple[Keys, Array]:
        """The coming step's keys, and its settings for a learning rate of 1."""
        block, place = divmod(self.steps, _AHEAD)
        if (block, batch) not in self._ahead:
            self._largest = max(self._largest, batch)
            self._ahead = {key: value for key, value in self._ahead.items() if key[0] == block}
            numbers, unit = np.arange(_AHEAD) + block * _AHEAD, self._recipe.override(lr=1)
            self._ahead[block, batch] = (
                batch_keys(self._seed, block * _AHEAD, _AHEAD, batch),
                optimisers.settings(unit, numbers, 1, batch / self._largest),
            )
        keys, settings = self._ahead[block, batch]
        return keys[place : place + 1], settings[place : place + 1]


def _from_data(
    source: Data, asked: str | Recipe | None, network: Network | None, seed: int, options: dict[str, Any]
) -> tuple[Model, Recipe]:
    data = load_data(source)
    asked = asked or (MLP if data.train.inputs.ndim == 2 else FAST)
    recipe = find_recipe(asked).override(**options)
    learner = Learner(data.classes, Settings(recipe, network, seed=seed), Record(data.name))
    return learner.untrained(data.train), recipe


def _from_model(
    model: Model, asked: str | Recipe | None, network: Network | None, options: dict[str, Any]
) -> tuple[Model, Recipe]:
    for name in (name for name, value in (options | {"network": network}).items() if value is not None):
        if name in ("network", *Recipe.NETWORK_FIELDS):
            raise GlassnetError(f"A model has its network already. Leave out {name}, or start from data.")
    if asked is None and (stored := model.record.recipe):
        asked = Recipe.from_description(stored, model.network, model.loss)
    return replace(model, optimiser={}), find_recipe(asked or Recipe(loss=model.loss)).override(**options)
