"""From data to a scored, calibrated model: choose a recipe, set examples aside, fit, score and refit."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.data import Dataset, load_data
from glassnet.data.duplicates import report_duplicates
from glassnet.errors import GlassnetError
from glassnet.model import Model, load_model
from glassnet.model.evaluation import in_classes
from glassnet.model.inputs import backbone_looks
from glassnet.nn import Network
from glassnet.training.class_balance import are_imbalanced, balancing_offsets, with_offsets
from glassnet.training.defaults import choose_backbone, choose_recipe
from glassnet.training.engine import find_device
from glassnet.training.holdout import Holdout
from glassnet.training.learner import Learner
from glassnet.training.loop import Progress
from glassnet.training.ranks import is_first_rank
from glassnet.training.recipe import Recipe
from glassnet.training.run_state import is_unfinished, resumed_recipe
from glassnet.training.scoring import scored

PathLike = str | os.PathLike[str]


def train(
    data: Dataset | PathLike = "sample",
    recipe: str | Recipe | None = None,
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

    `recipe` is by default `transfer` for photos and `fast` for small pictures; `network` takes the place of
    its layers. The model and its checkpoints are written to `out`. `resume` finishes a stopped run, or trains
    a finished one further. `progress` is called every few steps; if it returns True, the run stops and its
    checkpoint is returned.

    Data in one piece has a fifth set aside for scoring (or as `split` says, such as (60, 20, 20)), and unless
    `refit` is false the model is then trained again on all of it. `valid` is a share of the training examples
    to validate on. `test_curve` scores the test split into the history too. The scores are in
    `model.record["accuracy"]`.
    """
    find_device(device)  # before any slow work
    data = data if isinstance(data, Dataset) else load_data(data)
    earlier = resume if resume is None or isinstance(resume, Model) else load_model(resume)
    if earlier:
        _check_resumable(earlier, recipe, network=network, backbone=backbone, weights=weights, split=split)
        chosen, frozen, network = resumed_recipe(earlier, **options), earlier.backbone, earlier.network
        if seed is None or is_unfinished(earlier):
            seed = earlier.record["seed"]
        if chosen.name == "transfer":  # its head is fitted to the optimum, so it simply starts again
            chosen, earlier, network = choose_recipe("transfer", data.train, False, True), None, None
            chosen = chosen.override(**options)
    else:
        chosen = choose_recipe(recipe, data.train, network is not None, bool(backbone or weights))
        chosen = chosen.override(**options)
        frozen = choose_backbone(chosen, backbone, None if weights is None else Path(weights))
    if not 0 <= (seed := seed or 0) < 2**32:
        raise GlassnetError(f"The seed is {seed}, but it must be a whole number from 0 to {2**32 - 1}.")
    if network and chosen.name == "transfer":
        raise GlassnetError(
            "transfer builds its own network. For yours, give a backbone with another recipe."
        )

    data = _with_classes(data, earlier)
    report_duplicates(data)
    if earlier and is_unfinished(earlier):
        holdout, test_curve = Holdout(**earlier.record["holding"]), earlier.record["test_curve"]
    elif earlier:  # what it was refitted on can no longer be set aside
        is_same = valid is None and not earlier.record.get("refitted")
        holdout = Holdout(**earlier.record.get("holding", {})) if is_same else Holdout(valid=valid or 0)
        holdout = replace(holdout, refit=False)
    else:
        holdout = Holdout.choose(data, split, valid, refit, cross_validates=chosen.name == "transfer")
    record = {"data": data.name, "holding": asdict(holdout), "test_curve": test_curve}
    path = Path(out) if out is not None and is_first_rank() else None
    learner = Learner(data.classes, chosen, network, frozen, seed, record, path, progress, device)
    model = _hold_out_and_refit(learner, data, holdout, earlier)
    if path and not is_unfinished(model):
        model.save(path)
    return model


def _hold_out_and_refit(learner: Learner, data: Dataset, holdout: Holdout, earlier: Model | None) -> Model:
    given = {name: split for name, split in data.splits.items() if name != "train"}
    calibrate_on = None
    if earlier and is_unfinished(earlier) and earlier.record.get("refitted"):
        model = learner.fit(data.train, {}, earlier)
    else:
        backbone = learner.backbone if holdout.holds_any else None
        looks = backbone_looks(data.train, backbone) if backbone else None
        kept, made = holdout.divide(data.train, learner.seed, looks)
        model = learner.fit(kept, made | given, earlier)
        if is_unfinished(model):
            return model
        if learner.recipe.name != "transfer":  # which cross-validates; the user's test split steers nothing
            calibrate_on = "valid" if "valid" in made | given else "test" if made else "train"
        if calibrate_on == "valid" and are_imbalanced(kept.labels):
            valid = (made | given)["valid"]
            logits = model.logits_of(valid)
            model = with_offsets(model, balancing_offsets(logits, valid.labels, kept.labels))
        model = scored(model, {"train": kept} | made, set_aside=True, calibrate_on=calibrate_on)
        if holdout.refit and made:
            model = learner.refit(data.train, model)
    if is_unfinished(model):
        return model
    if "scored_history" in model.record:  # the refit has no held-out curves
        record = dict(model.record)
        model = replace(model, record=record | {"history": record.pop("scored_history")})
        if "offsets" in record:
            model = with_offsets(model, np.array(record["offsets"], np.float32))
    return scored(model, given, set_aside=False, calibrate_on=calibrate_on)


def _check_resumable(earlier: Model, recipe: str | Recipe | None, **fixed: object) -> None:
    _ = earlier.classes  # a reader is refused
    if "recipe" not in earlier.record:
        raise GlassnetError("This model has no record of its training, so it cannot be resumed. Train anew.")
    if recipe not in (None, earlier.record["recipe"]["name"]):
        fixed["recipe"] = recipe
    for name in (name for name, value in fixed.items() if value is not None):
        raise GlassnetError(f"A resumed run keeps its own {name}. Leave that out, or start a new run.")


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
    return Dataset(classes, splits["train"], splits.get("valid"), splits.get("test"), data.name)
