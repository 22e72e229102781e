"""Going on from an earlier model: finishing its run, or training it further without losing what it knew."""

from dataclasses import replace
from typing import Any

import numpy as np

from glassnet.data import Dataset
from glassnet.data.fingerprints import Learned
from glassnet.data.wording import some_of
from glassnet.errors import GlassnetError
from glassnet.model import Model, Record
from glassnet.model.record import Holdout, RunState
from glassnet.nn.description import Description
from glassnet.training.holdout import calibration_share, choose_holdout
from glassnet.training.recipe import Recipe
from glassnet.training.run_state import is_unfinished
from glassnet.training.settings import Request, Settings

GENTLER = 0.25  # the share of its learning rate with which a finished model trains further
LEAST_SHOWN_AGAIN = 0.8  # of its pictures, for a model that is fitted anew; some may have been weeded out


def resumed_settings(asked: Request, data: Dataset, earlier: Model) -> Settings:
    _ = earlier.classes  # a reader is refused
    recipe, record, (_, run) = resumed_recipe(earlier, **asked.options), earlier.record, _last_run(earlier)
    fixed = {name: getattr(asked, name) for name in ("network", "backbone", "weights", "split")}
    fixed["recipe"] = None if asked.recipe in (recipe.name, recipe) else asked.recipe
    for name in (name for name, value in fixed.items() if value is not None):
        raise GlassnetError(f"A resumed run keeps its own {name}. Leave that out, or start a new run.")
    holdout = record.holdout or Holdout()
    if is_unfinished(earlier):
        return Settings(recipe, earlier.network, earlier.backbone, run.seed, holdout, record.test_curve)

    _check_nothing_is_forgotten(earlier, data, recipe)
    if recipe.cross_validate or asked.valid is not None:
        holdout = choose_holdout(data, None, asked.valid, asked.refit, recipe.cross_validate)
    elif record.refitted:  # what it was refitted on can no longer be set aside
        holdout = Holdout()
    elif holdout.calibration:
        holdout = Holdout(calibration=calibration_share(data.train))
    holdout = replace(holdout, refit=holdout.refit and recipe.cross_validate)
    if recipe.patience and not (data.valid or holdout.valid):
        raise GlassnetError(f"Stopping early needs a validation split, and {data.name} has none. Add one.")
    network = None if recipe.cross_validate else earlier.network
    seed = run.seed if asked.seed is None else int(asked.seed)
    return Settings(recipe, network, earlier.backbone, seed, holdout, asked.test_curve)


def resumed_recipe(model: Model, **options: Any) -> Recipe:
    """A stopped run's own recipe, or a gentler one to take a finished model further."""
    description, run = _last_run(model)
    stored = Recipe.from_description(description, model.network, model.loss)
    if stored.cross_validate:  # Its head is fitted anew, with a penalty that suits the number of pictures.
        return stored.override(l2=0).override(**options)
    asked = stored.override(**options)
    for name in stored.as_fields(options):
        is_fixed = is_unfinished(model) or name in Recipe.NETWORK_FIELDS
        if is_fixed and getattr(asked, name) != getattr(stored, name):
            when = "Finish the run first" if is_unfinished(model) else "Start a new run"
            raise GlassnetError(
                f"This run has {name} {getattr(stored, name)}, and resuming keeps it. {when} to change it."
            )
    if is_unfinished(model):
        return stored
    if options.get("lr") is None:
        already_gentle = run.first_step > 0 and asked.optimizer == stored.optimizer
        asked = asked.override(lr=asked.lr * (1 if already_gentle else GENTLER))
    return asked


def resumed_model(earlier: Model, learned: Learned, record: Record) -> Model:
    """The model to start from, which is about to learn from `learned`. `record` is for a new schedule."""
    if not is_unfinished(earlier):
        both = earlier.learned | learned if earlier.learned else learned
        record = replace(record, run=earlier.record.run, other=earlier.record.other)
        return replace(earlier, record=record, learned=both)
    if known := earlier.learned:
        way_out = "Resume it with the same data, or start a new run."
        if not np.isin(learned.fingerprints, known.fingerprints).all():
            raise GlassnetError(f"This run was started on other examples of {earlier.record.data}. {way_out}")
        if known.labelling is not None and known.labelling != learned.labelling:
            raise GlassnetError(f"Labels have changed, or examples gone, since this run started. {way_out}")
    return earlier


def _last_run(model: Model) -> tuple[Description, RunState]:
    if model.record.recipe is None or model.record.run is None:
        raise GlassnetError("This model has no record of its training, so it cannot be resumed. Train anew.")
    return model.record.recipe, model.record.run


def _check_nothing_is_forgotten(earlier: Model, data: Dataset, recipe: Recipe) -> None:
    way_out = "Give all the examples, old and new; or leave out --resume, for a new model."
    present = {data.classes[label] for label in np.unique(data.train.labels)}
    if missing := [name for name in earlier.classes if name not in present]:
        raise GlassnetError(
            f"{data.name} has no examples of {some_of(missing)}, which the model would forget. {way_out}"
        )
    if recipe.cross_validate and earlier.learned:
        before = len(earlier.learned.fingerprints) // (2 if data.train.files else 1)  # a file has two
        if (again := int(earlier.learned.includes(data.train).sum())) < LEAST_SHOWN_AGAIN * before:
            raise GlassnetError(
                f"{data.name} has {again:,} of the {before:,} pictures that the model learned from. It is "
                f"fitted anew each time, so it would forget the rest. {way_out}"
            )
