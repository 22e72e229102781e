"""Fitting one classifier to one set of examples, from the start or from an earlier model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from glassnet.data import Split
from glassnet.data.duplicates import find_groups
from glassnet.data.fingerprints import Learned
from glassnet.data.preparation import Preparation, even_sample
from glassnet.errors import GlassnetError
from glassnet.model import Model, Record
from glassnet.model.familiarity import Familiarity
from glassnet.model.inputs import backbone_embeddings, backbone_features
from glassnet.training.class_balance import balanced_epoch, with_offsets
from glassnet.training.health import warn_after, warn_before
from glassnet.training.holdout import Splits
from glassnet.training.initialisation import untrained
from glassnet.training.loop import Destination, Progress, fit
from glassnet.training.resuming import resumed_model
from glassnet.training.run_state import is_unfinished
from glassnet.training.settings import Settings
from glassnet.training.sources import Examples, Features


@dataclass(frozen=True)
class Learner:
    """`record` is what a new model's record starts as."""

    classes: tuple[str, ...]
    settings: Settings
    record: Record = field(default_factory=Record)
    out: Destination | None = None
    progress: Callable[[Progress], bool | None] | None = None
    device: str | None = None
    is_repeat: bool = False  # of an earlier fit: it keeps that picture size, and does not warn again

    def fit(self, splits: Splits, earlier: Model | None = None) -> Model:
        learned, settings = Learned.of(splits.train, splits.kept), self.settings
        if settings.recipe.cross_validate:
            from glassnet.training.transfer import fit_transfer

            model = fit_transfer(
                splits.train, self.classes, settings, self.record, self.device, may_enlarge=not self.is_repeat
            )
            return replace(model, preparation=model.preparation.for_source(splits.train), learned=learned)
        if earlier:
            start = replace(resumed_model(earlier, learned, self.record), loss=settings.recipe.loss)
            return self._descend(start, splits)
        return self._descend(replace(self.untrained(splits.train), learned=learned), splits)

    def refit(self, examples: Split, first: Model) -> Model:
        """A new model of all the examples, with the scores, calibration and curves of the first.

        `first` may also be the checkpoint of such a run.
        """
        splits = Splits.whole(examples)
        record = replace(first.record, run=None, refitted=len(examples), scored_history=first.record.history)
        settings = replace(self.settings, backbone=first.backbone)
        again = replace(self, settings=settings, record=record, is_repeat=True)
        if is_unfinished(first) or settings.recipe.cross_validate:
            model = again.fit(splits, first)
        else:
            start = again.untrained(examples)
            start = replace(start, calibration=first.calibration, learned=Learned.of(examples))
            model = again._descend(start, splits)
        if is_unfinished(model) or not (record := model.record).run:
            return model
        if record.offsets and not settings.recipe.cross_validate:  # which has fitted its own
            model = with_offsets(model, np.array(record.offsets, np.float32))
        run = replace(record.run, history=record.scored_history)
        return replace(model, record=replace(record, run=run, scored_history=()))

    def _descend(self, model: Model, splits: Splits) -> Model:
        recipe, seed = self.settings.recipe, self.settings.seed
        inputs, labels = model.inputs_of(splits.train), splits.train.labels
        watch = {
            name: (model.inputs_of(split), split.labels)
            for name, split in splits.held_out.items()
            if name == "valid" or self.settings.test_curve
        }
        if recipe.patience and "valid" not in watch:
            raise GlassnetError(
                "There are too few examples to validate on. Add some, or leave out --patience."
            )
        if not (self.is_repeat or model.record.run):
            warn_before(model, inputs, labels, recipe.init)
        epoch = splits.kept[balanced_epoch(labels[splits.kept])]
        source = (Features if model.backbone else Examples)(inputs, labels, recipe.batch_size, seed, epoch)
        model = fit(
            model,
            source,
            recipe,
            seed=seed,
            watch=watch,
            out=self.out,
            progress=self.progress,
            device=self.device,
        )
        if not self.is_repeat:
            warn_after(model, inputs, labels)
        return model

    def untrained(self, examples: Split) -> Model:
        settings, embeddings = self.settings, None
        if backbone := settings.backbone:
            some = examples.take(even_sample(np.arange(len(examples)), 100))
            features = backbone_features(some, backbone).astype(np.float32)
            preparation = Preparation(
                backbone.shape, (float(features.mean()),), (float(features.std()) or 1,)
            )
            shape: tuple[int, ...] = (backbone.width,)
            embeddings = backbone_embeddings(examples, backbone)
        else:
            preparation = Preparation.learn(examples.inputs)
            shape = preparation.shape
            if examples.files and not preparation.is_drawing:
                embeddings = preparation.embeddings(examples.inputs)
        familiarity = None
        if embeddings is not None:
            familiarity = Familiarity.learn(
                embeddings, find_groups(examples, embeddings if backbone else None, warn=False)
            )
        preparation = preparation.for_source(examples)
        model = untrained(settings.recipe, preparation, shape, self.classes, settings.seed, settings.network)
        return replace(model, backbone=backbone, familiarity=familiarity, record=self.record)
