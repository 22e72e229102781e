"""Calibrating and scoring a model that has just been fitted, on examples that it has not learned from."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from glassnet.data import Split
from glassnet.data.preparation import even_sample
from glassnet.model import Calibration, Model
from glassnet.model.record import Score
from glassnet.training.class_balance import are_imbalanced, balancing_offsets, with_offsets
from glassnet.training.holdout import Splits

log = logging.getLogger("glassnet")

TRAINING_SAMPLE = 1000


def calibrated(model: Model, splits: Splits) -> Model:
    """With its classes balanced and its confidence fitted. With nothing held out, it stays as it is."""
    examples = _unseen(model, splits.calibration)
    if model.record.features or not len(examples):  # cross-validation has done both
        return model
    if "valid" in splits.held_out and are_imbalanced(splits.train.labels):
        offsets = balancing_offsets(model.logits_of(examples), examples.labels, splits.train.labels)
        model = with_offsets(model, offsets)
    calibration = Calibration.fit(model.logits_of(examples), examples.labels, model.loss)
    return replace(model, calibration=calibration, record=replace(model.record, calibrated_on=len(examples)))


def scored_on_own_splits(model: Model, splits: Splits) -> Model:
    """With scores on a sample of what it learned from, and on what was set aside."""
    sample = splits.train.take(even_sample(splits.kept, TRAINING_SAMPLE))
    return scored(_with_score(model, "train", sample, set_aside=False), splits.set_aside, set_aside=True)


def scored(model: Model, splits: Mapping[str, Split], *, set_aside: bool) -> Model:
    """With each held-out split's accuracy in its record. `set_aside` says whether we made these splits."""
    for name, split in splits.items():
        unseen = _unseen(model, split)
        if seen := len(split) - len(unseen):
            log.warning("Not scored: %d %s examples that the model has learned from.", seen, name)
        if len(unseen):
            model = _with_score(model, name, unseen, set_aside)
    return model


def _unseen(model: Model, split: Split) -> Split:
    if len(split) and model.learned and (seen := model.learned.includes(split)).any():
        return split.take(np.flatnonzero(~seen))
    return split


def _with_score(model: Model, name: str, split: Split, set_aside: bool) -> Model:
    score = Score(
        float(np.mean(model.logits_of(split).argmax(axis=1) == split.labels)), len(split), set_aside
    )
    return replace(model, record=replace(model.record, scores={**model.record.scores, name: score}))
