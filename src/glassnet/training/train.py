"""From data to a model: resolve the settings, split, fit, calibrate, score and save."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from glassnet.arguments import checked
from glassnet.data import Data, Dataset, load_data
from glassnet.data.duplicates import report_duplicates
from glassnet.errors import GlassnetError
from glassnet.model import Model, Record, load_model
from glassnet.model.evaluation import in_classes
from glassnet.model.file import check_suffix
from glassnet.nn import Network
from glassnet.training.devices import find_engine
from glassnet.training.holdout import Splits, divide, divide_as_learned, given_splits
from glassnet.training.learner import Learner
from glassnet.training.loop import Progress
from glassnet.training.notebook import is_in_notebook, live_display
from glassnet.training.ranks import is_first_rank
from glassnet.training.recipe import Recipe
from glassnet.training.resuming import resumed_settings
from glassnet.training.run_state import is_unfinished
from glassnet.training.scoring import calibrated, scored, scored_on_own_splits
from glassnet.training.settings import Request, Settings, new_settings
from glassnet.training.signals import deferred_signals

type PathLike = str | os.PathLike[str]


@checked
def train(
    data: Data = "sample",
    recipe: Annotated[str | Recipe | None, "Arrays go in as one pair: train((x, y))."] = None,
    *,
    network: Network | None = None,
    seed: int | None = None,
    resume: Model | PathLike | None = None,
    out: PathLike | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
    device: str | None = None,
    split: tuple[float, ...] | None = None,
    valid: float | None = None,
    refit: bool = True,
    test_curve: bool = False,
    backbone: str | None = None,
    weights: PathLike | None = None,
    **options: Any,
) -> Model:
    """Train a classifier. `options` override the recipe's fields, such as `epochs`, `lr` and `hidden`.

    `data` is whatever `load_data` takes: a name, a path, or arrays as (x, y). `plain=True` gives textbook
    gradient descent. `patience=3` stops after 3 epochs with no lower validation cost, at the best weights.

    `recipe` is by default `transfer` for photos and `fast` for small pictures; `network` takes the place of
    its layers. The model and its checkpoints are written to `out`. `resume` finishes a stopped run, or trains
    a finished one further. `progress` is called every few steps; if it returns True, the run stops and its
    checkpoint is returned. Without it, a notebook shows the curves as they grow.

    Data in one piece has a fifth set aside for scoring (or as `split` says, such as (60, 20, 20)), and unless
    `refit` is false the model is then trained again on all of it. `valid` is a share of the training examples
    to validate on. `test_curve` scores the test split into the history too. The scores are in
    `model.record["accuracy"]`.

    >>> import glassnet
    >>> glassnet.train("sample").record["accuracy"]["test"] > 0.97
    True
    """
    find_engine(device)  # before any slow work
    if isinstance(out, str | Path):
        check_suffix(Path(out))
    model = resume if resume is None or isinstance(resume, Model) else load_model(resume)
    weights = None if weights is None else Path(weights)
    asked = Request(recipe, network, backbone, weights, seed, split, valid, refit, test_curve, options)
    if progress or not is_in_notebook():
        return _train(load_data(data), asked, model, out, progress, device)
    with live_display() as display:
        model = _train(load_data(data), asked, model, out, display.on_step, device)
        display.on_end(model)
    return model


def _train(
    data: Dataset,
    asked: Request,
    model: Model | None,
    out: PathLike | None,
    progress: Callable[[Progress], bool | None] | None,
    device: str | None,
) -> Model:
    settings = resumed_settings(asked, data, model) if model else new_settings(asked, data)
    if settings.recipe.cross_validate:
        model = None  # Only its backbone is kept: a head is fitted to the optimum, so it starts again.
    data = _with_classes(data, model)
    if model:
        data = data.in_columns(model.preparation.columns)
    report_duplicates(data)
    record = Record(data.name, settings.holdout, settings.test_curve)
    learner = Learner(data.classes, settings, record, out, progress, device)

    if model and is_unfinished(model) and model.record.refitted:
        model = learner.refit(data.train, model)
    else:
        splits = _divided(data, settings, model)
        model = learner.fit(splits, model)
        if is_unfinished(model):
            return model
        model = scored_on_own_splits(calibrated(model, splits), splits)
        if settings.holdout.refit and splits.set_aside:
            model = learner.refit(data.train, model)
    if is_unfinished(model):
        return model

    model = scored(model, given_splits(data), set_aside=False)
    if out is not None and is_first_rank():
        with deferred_signals():
            model.save(out)
    return model


def _divided(data: Dataset, settings: Settings, earlier: Model | None) -> Splits:
    splits = None
    if earlier and earlier.learned and earlier.learned.labelling is None and is_unfinished(earlier):
        splits = divide_as_learned(data, settings.holdout, settings.seed, earlier.learned)
    return splits or divide(data, settings.holdout, settings.seed, settings.backbone)


def _with_classes(data: Dataset, earlier: Model | None) -> Dataset:
    """The data in the classes that the model will have: those in training, or the earlier model's."""
    sizes = dict(zip(data.classes, np.bincount(data.train.labels, minlength=len(data.classes)), strict=True))
    classes = tuple(name for name, size in sizes.items() if size)
    if earlier:
        for new in (name for name in classes if name not in earlier.classes):
            raise GlassnetError(f"{data.name} has a class {new!r} that the model lacks. Start a new run.")
        classes = earlier.classes
    elif len(classes) < 2:
        raise GlassnetError(
            f"{data.name} has one class, {classes[0]!r}; a classifier needs two. Add another."
        )
    for name in (name for name, size in sizes.items() if size == 1 and not earlier):
        thing, place = ("picture", "folder") if data.train.files else ("example", "class")
        raise GlassnetError(
            f"{data.name}/{name} has 1 {thing}; a class needs at least 2. Add more, or remove the {place}."
        )
    if classes == data.classes:
        return data
    splits = {
        name: in_classes(classes, data.classes, split, f"the {name} split of {data.name}")
        for name, split in data.splits.items()
    }
    return Dataset(classes, name=data.name, **splits)
