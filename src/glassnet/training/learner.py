"""Fitting one model to one set of examples, from the start or from where an earlier run stopped."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from glassnet.data import Split
from glassnet.data.duplicates import find_groups
from glassnet.data.fingerprints import Learned
from glassnet.data.preparation import Preparation, even_sample
from glassnet.errors import GlassnetError
from glassnet.model import Calibration, Model
from glassnet.model.inputs import backbone_features, backbone_looks
from glassnet.nn import Network
from glassnet.training.class_balance import balanced_epoch
from glassnet.training.health import warn_after, warn_before
from glassnet.training.initialisation import untrained
from glassnet.training.loop import Progress, fit
from glassnet.training.recipe import Recipe
from glassnet.training.run_state import is_unfinished
from glassnet.training.sources import Batches, Examples

if TYPE_CHECKING:
    from glassnet.backbones import Backbone


class _Features(Examples):
    """A backbone's features are kept as float16. An engine gets a few batches at a time as float32."""

    def batches(self, step: int, most: int) -> Batches:
        some = super().batches(step, min(most, 256 // self.batch_size + 1))
        rows = some.order.ravel()
        order = np.arange(len(rows)).reshape(some.order.shape)
        return Batches(some.inputs[rows].astype(np.float32), some.targets[rows], order)


@dataclass(frozen=True)
class Learner:
    """How to fit a model to some of the examples."""

    classes: tuple[str, ...]
    recipe: Recipe
    network: Network | None
    backbone: Backbone | None
    seed: int
    record: dict[str, Any]
    out: Path | None
    progress: Callable[[Progress], bool | None] | None
    device: str | None
    is_repeat: bool = (
        False  # of a fit that was made before: it keeps that picture size, and does not warn again
    )

    def refit(self, examples: Split, first: Model) -> Model:
        """A new model of all the examples, with the scores and calibration of the first."""
        carried: dict[str, Any] = {
            key: first.record[key] for key in ("accuracy", "scored", "offsets") if key in first.record
        }
        carried |= {"refitted": len(examples), "scored_history": first.record["history"]}
        again = replace(self, record=self.record | carried, backbone=first.backbone, is_repeat=True)
        return again.fit(examples, {}, None, first.calibration)

    def fit(
        self,
        examples: Split,
        held: Mapping[str, Split],
        earlier: Model | None,
        calibration: Calibration | None = None,
    ) -> Model:
        learned = Learned.of(examples)
        if self.backbone and self.recipe.name == "transfer":
            from glassnet.training.transfer import fit_transfer

            model = fit_transfer(
                examples, self.classes, self.backbone, self.recipe, self.seed, self.device, not self.is_repeat
            )
            return replace(model, record=self.record | model.record, learned=learned)
        if earlier is None:
            model = self._untrained(examples, calibration or Calibration(), learned)
        else:
            model = self._resumed(earlier, learned)
        inputs = model.inputs_of(examples)
        shown = [name for name in held if name == "valid" or self.record["test_curve"]]
        if not self.is_repeat and earlier is None:
            warn_before(model, inputs, examples.labels, self.recipe.init)
        model = fit(
            model,
            (_Features if self.backbone else Examples)(
                inputs, examples.labels, self.recipe.batch_size, self.seed, balanced_epoch(examples.labels)
            ),
            self.recipe,
            seed=self.seed,
            watch={name: (model.inputs_of(held[name]), held[name].labels) for name in shown},
            out=self.out,
            progress=self.progress,
            device=self.device,
        )
        if not self.is_repeat:
            warn_after(model, inputs, examples.labels)
        return model

    def _untrained(self, examples: Split, calibration: Calibration, learned: Learned) -> Model:
        if self.backbone:
            looks = backbone_looks(examples, self.backbone)
            calibration = calibration.knowing(looks, find_groups(examples, looks, warn=False))
            sample = backbone_features(
                examples.take(even_sample(np.arange(len(examples)), 100)), self.backbone
            ).astype(np.float32)
            preparation = Preparation(
                self.backbone.shape, (float(sample.mean()),), (float(sample.std()) or 1,)
            )
            shape: tuple[int, ...] = (self.backbone.width,)
        else:
            preparation = Preparation.learn(examples.inputs)
            shape = preparation.shape
            if examples.files and not preparation.is_drawing:
                groups = find_groups(examples, warn=False)
                calibration = calibration.knowing(preparation.looks(examples.inputs), groups)
        model = untrained(self.recipe, preparation, shape, self.classes, self.seed, self.network)
        return replace(
            model, backbone=self.backbone, calibration=calibration, record=self.record, learned=learned
        )

    def _resumed(self, earlier: Model, learned: Learned) -> Model:
        both = earlier.learned | learned if earlier.learned else learned
        if not is_unfinished(earlier):
            stale = ("accuracy", "scored", "refitted", "offsets")
            record = {key: value for key, value in earlier.record.items() if key not in stale} | self.record
            return replace(earlier, record=record, learned=both)
        if earlier.learned and len(both.fingerprints) > len(np.unique(earlier.learned.fingerprints)):
            raise GlassnetError(
                f"This run was started on {earlier.record['data']}, and these are other examples. Resume it "
                "with the same data."
            )
        return earlier
