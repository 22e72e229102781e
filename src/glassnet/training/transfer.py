"""Recipes that cross-validate: frozen features, chosen by cross-validation, under a small head."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from glassnet.backbones import Backbone
from glassnet.data import Split
from glassnet.data.dataset import Indices, shuffled_by_class
from glassnet.data.duplicates import find_groups
from glassnet.data.preparation import Preparation
from glassnet.model import Calibration, Model, Record
from glassnet.model.familiarity import Familiarity
from glassnet.model.inputs import backbone_embeddings, backbone_features
from glassnet.model.record import FeatureChoice
from glassnet.nn import Array
from glassnet.training.class_balance import balanced_epoch, balancing_offsets, with_offsets
from glassnet.training.holdout import assign_folds
from glassnet.training.initialisation import untrained
from glassnet.training.loop import fit
from glassnet.training.settings import Settings
from glassnet.training.sources import Examples
from glassnet.training.transfer_taps import Mixture, choose_taps

log = logging.getLogger("glassnet")

LARGER_SIZES = (448, 672)
POOR = 0.8  # a cross-validated accuracy below which a larger size is tried
FOLDS = 5
_JUDGED = 600  # pictures on which taps and sizes are compared
_DIRECTIONS = 2000  # that the head sees, at most
_PENALTY = 0.003  # on the squared weights, against the summed cost


def fit_transfer(
    examples: Split,
    classes: tuple[str, ...],
    settings: Settings,
    record: Record,
    device: str | None,
    *,
    may_enlarge: bool,
) -> Model:
    assert settings.backbone
    labels, backbone, recipe, seed = examples.labels, settings.backbone, settings.recipe, settings.seed
    sizes = [
        size for size in LARGER_SIZES if may_enlarge and backbone.name == "dinov2" and size > backbone.size
    ]
    # A larger size takes five times as long, which for a large set has to be clearly worth it.
    least_gain = 0.05 if len(labels) <= 2 * _JUDGED else 0.15
    judged = examples.take(_spread(labels, _JUDGED, seed))
    backbone, mixture = _choose_features(judged, backbone, sizes, least_gain)
    embeddings = backbone_embeddings(examples, backbone)
    groups = find_groups(examples, embeddings, warn=False)

    def weighed(some: Split) -> Array:
        return mixture.apply(backbone_features(some, backbone))

    # The head learns in the span of the pictures, which is far smaller than that of the features.
    directions = _principal_directions(weighed(examples.take(_spread(labels, _DIRECTIONS, seed))))
    inputs = np.concatenate([weighed(block) @ directions for block in examples.blocks()])
    recipe = recipe.override(
        l2=recipe.l2 or _PENALTY * float(np.square(directions[:, -1]).sum()) / len(labels)
    )
    if recipe.hidden and recipe.init == "zeros":
        recipe = recipe.override(init="he", lr=min(recipe.lr, 0.2))

    def head(chosen: Indices) -> Model:
        source = Examples(inputs, labels, recipe.batch_size, seed, chosen[balanced_epoch(labels[chosen])])
        start = untrained(recipe, Preparation(inputs.shape[1:], std=(1.0,)), inputs.shape[1:], classes, seed)
        return fit(replace(start, record=record), source, recipe, seed=seed, device=device)

    folds = assign_folds(labels, groups, FOLDS, seed)
    logits = np.zeros((len(labels), len(classes)), np.float32)
    for fold in np.unique(folds[folds >= 0]):
        logits[folds == fold] = head(np.flatnonzero(folds != fold)).logits(inputs[folds == fold])
    calibration, offsets, accuracy = Calibration(), np.zeros(len(classes), np.float32), None
    if (tested := folds >= 0).any():
        offsets = balancing_offsets(logits[tested], labels[tested], labels)
        calibration = Calibration.fit(logits[tested] + offsets, labels[tested], recipe.loss)
        accuracy = float(np.mean((logits + offsets).argmax(axis=1)[tested] == labels[tested]))

    model = _on_features(with_offsets(head(np.arange(len(labels))), offsets), backbone, mixture, directions)
    chosen = FeatureChoice(backbone.name, backbone.size, mixture.shares, accuracy)
    record = replace(model.record, features=chosen, calibrated_on=int(tested.sum()))
    return replace(
        model, calibration=calibration, familiarity=Familiarity.learn(embeddings, groups), record=record
    )


def _choose_features(
    examples: Split, backbone: Backbone, sizes: list[int], least_gain: float
) -> tuple[Backbone, Mixture]:
    """Where the pictures have detail to spare, a poor result is tried again at larger sizes."""
    features = backbone_features(examples, backbone)
    groups = find_groups(examples, backbone.embeddings(features), warn=False)
    mixture = choose_taps(features, backbone.columns, examples.labels, groups)
    sides = [file.side for file in examples.files] if examples.files else max(examples.inputs.shape[1:3])
    for size in sizes:
        if mixture.accuracy >= POOR or np.median(sides) < 0.8 * size:
            break
        log.info(
            "Cross-validation gets %.0f%% at %d pixels; trying %d.",
            100 * mixture.accuracy,
            backbone.size,
            size,
        )
        larger = replace(backbone, size=size)
        trial = choose_taps(backbone_features(examples, larger), larger.columns, examples.labels, groups)
        if trial.cost > (1 - least_gain) * mixture.cost:
            break
        backbone, mixture = larger, trial
    return backbone, mixture


def _spread(labels: NDArray[np.int32], count: int, seed: int) -> Indices:
    """At most `count` examples, taken from the classes in turn, three at a time."""
    order, places = shuffled_by_class(labels, np.arange(len(labels)), seed)
    return np.sort(order[np.argsort(places // 3, kind="stable")[:count]])


def _principal_directions(x: Array) -> Array:
    """Orthogonal columns (width, rank) that span the rows of `x`, of one length.

    The length gives the widest direction a variance of 1, so that one learning rate suits all data.
    """
    values, vectors = np.linalg.eigh(x @ x.T)
    kept = values >= min(1e-4, values[-1])
    values = np.maximum(values[kept], 1e-4)
    directions: Array = x.T @ (vectors[:, kept] / np.sqrt(values * values[-1] / len(x)))
    return directions


def _on_features(head: Model, backbone: Backbone, mixture: Mixture, directions: Array) -> Model:
    """The same head, taking the backbone's own features: the mixture and directions join its first layer."""
    weights = dict(head.layout.parameters.named(head.parameters))
    first = next(iter(weights)).removesuffix("W")
    weights[first + "W"] = mixture.scale[:, None] * (directions @ weights[first + "W"])
    weights[first + "b"] = weights[first + "b"] - mixture.centre @ weights[first + "W"]
    packing = head.network.layout((backbone.width,)).parameters
    parameters = packing.start("zeros")
    for name, view in packing.named(parameters).items():
        view[...] = weights[name]
    preparation = replace(head.preparation, shape=backbone.shape)
    return replace(head, preparation=preparation, backbone=backbone, parameters=parameters)
