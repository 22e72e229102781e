"""Scoring a model that has just been trained, for its record."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from glassnet.data import Split
from glassnet.model import Calibration, Model

log = logging.getLogger("glassnet")

TRAINING_SAMPLE = 2000


def scored(model: Model, splits: Mapping[str, Split], *, set_aside: bool, calibrate_on: str | None) -> Model:
    """The model with each split's accuracy in its record, and its confidence calibrated on one of them.

    `set_aside` says whether we made these splits.
    """
    accuracy, about = dict(model.record.get("accuracy", {})), dict(model.record.get("scored", {}))
    calibration = model.calibration
    for name, split in splits.items():
        if name == "train" and len(split) > TRAINING_SAMPLE:
            split = split.take(np.linspace(0, len(split) - 1, TRAINING_SAMPLE).astype(int))
        elif name != "train" and model.learned and (seen := model.learned.includes(split)).any():
            log.warning("Not scored: %d %s examples that the model has learned from.", seen.sum(), name)
            split = split.take(np.flatnonzero(~seen))
        if not len(split):
            continue
        logits = model.logits_of(split)
        accuracy[name] = float(np.mean(logits.argmax(axis=1) == split.labels))
        about[name] = {"count": len(split), "set_aside": set_aside and name != "train"}
        if name == calibrate_on:
            fitted = Calibration.fit(logits, split.labels, model.loss)
            calibration = replace(calibration, temperature=fitted.temperature, threshold=fitted.threshold)
    return replace(
        model, calibration=calibration, record=model.record | {"accuracy": accuracy, "scored": about}
    )
