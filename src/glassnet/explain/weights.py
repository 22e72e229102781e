"""A first layer's weights, as pictures of what each unit looks for."""

import math
from dataclasses import dataclass

import numpy as np

from glassnet import nn
from glassnet.arguments import checked
from glassnet.errors import GlassnetError
from glassnet.explain.examples import class_number
from glassnet.explain.tiles import Rgb, diverging, folded, in_rows, tile_panel
from glassnet.explain.view import Panel, View
from glassnet.model import Model
from glassnet.nn import Array

_MOST_OUTPUTS, _MOST_FILTERS, _MOST_CLASSES = 40, 64, 12
_UNITS_OF_ONE_CLASS, _UNITS_OF_EACH_CLASS = 12, 6


@dataclass(frozen=True, eq=False, repr=False)
class WeightPictures(View):
    """`weights` is (pictures, height, width, channels), or (pictures, features).

    `units` are the outputs, hidden units or filters shown. Hidden units come in a row for each of `classes`.
    For them, `learned` is `weights` less what remains of their random start, if that is known.
    """

    kind: str  # "outputs", "hidden" or "filters"
    weights: Array
    units: list[int]
    classes: list[str]
    learned: Array | None = None

    @property
    def _drawn(self) -> Array:
        return self.weights if self.learned is None else self.learned

    @property
    def in_colour(self) -> bool:
        return self.kind != "outputs" and self.weights.shape[3:] == (3,)

    @property
    def _signed(self) -> Array:
        """One number for each pixel: its weight when it brightens in every channel at once."""
        weights = self._drawn
        return weights.sum(axis=3) if weights.ndim == 4 else np.stack([folded(row) for row in weights])

    @property
    def limit(self) -> float:
        """The size of weight at which the colours end. A few outliers do not pale the rest."""
        return float(np.quantile(np.abs(self._signed), 0.998))

    def tiles(self) -> list[Rgb]:
        if not self.in_colour:
            return list(diverging(self._signed, self.limit))
        sizes = np.quantile(np.abs(self._drawn), 0.998, axis=(1, 2, 3), keepdims=True) + 1e-30
        return list(np.rint(127.5 + 127.5 * np.clip(self._drawn / sizes, -1, 1)).astype(np.uint8))

    def panels(self) -> list[Panel]:
        tiles, limit, count = self.tiles(), self.limit, len(self.units)
        if self.kind == "outputs":
            alt = (
                f"The weights of {count} output{'s' * (count > 1)}. Red inputs speak for the class and blue "
                "ones against it."
            )
            rows = in_rows(tiles, 5 if count > 6 else 3)
            return [
                tile_panel(
                    "Each class's weights", alt, rows, captions=self.classes, limit=limit, note="weight"
                )
            ]
        if self.kind == "filters":
            alt = (
                f"{count} filters of the first layer: the small patterns that it looks for all over a "
                "picture."
            )
            rows = in_rows(tiles, 8 if count > 12 else 6)
            key, note = (None, "mid-grey is a weight of 0") if self.in_colour else (limit, "weight")
            return [tile_panel("The first layer's filters", alt, rows, limit=key, note=note)]
        return [self._hidden_panel(tiles)]

    def _hidden_panel(self, tiles: list[Rgb]) -> Panel:
        drawn = "weight" if self.learned is None else "weight less its random start"
        if self.in_colour:
            limit, note, colours = (
                None,
                f"{drawn}; mid-grey is 0",
                "Light pixels raise the unit, dark ones lower it.",
            )
        else:
            limit, note, colours = self.limit, drawn, "Red inputs raise the unit, and blue ones lower it."
        key = f"Each pixel is a {drawn}{'' if self.learned is None else ': what training added'}. {colours}"
        if len(self.classes) == 1:
            title, captions = f"Units that speak for {self.classes[0]}", [f"unit {n}" for n in self.units]
            alt = f"The hidden units that speak most for {self.classes[0]}: {', '.join(captions)}. {key}"
            return tile_panel(title, alt, in_rows(tiles, 4), captions=captions, limit=limit, note=note)
        alt = f"For each class, the hidden units that speak most for it, the strongest first. {key}"
        rows = in_rows(tiles, len(tiles) // len(self.classes))
        return tile_panel(
            "Units that speak for each class", alt, rows, names=self.classes, limit=limit, note=note
        )


@checked
def weight_pictures(model: Model, label: str | None = None, *, raw: bool = False) -> WeightPictures:
    """One picture for each output of a network without hidden layers, the hidden units that speak most for
    each class (or for the class `label`), or the filters of a convolution or backbone.

    A hidden unit's random start can drown what it has learned, so it is taken away, unless `raw`.
    """
    if model.backbone:
        filters = next(t for t in model.backbone.tensors.values() if t.ndim == 4 and t.shape[1] == 3)
        return _filters(filters.transpose(0, 2, 3, 1), label)
    layout = model.layout
    leaves = list(model.network.leaves(layout.shapes[0]))
    weighted = [
        number for number, (_, layer, _) in enumerate(leaves) if isinstance(layer, nn.Conv | nn.Dense)
    ]
    if not weighted:
        raise GlassnetError("This network has no Conv or Dense layer, so it has no weights to draw.")
    first = leaves[weighted[0]][0]
    weights = np.moveaxis(layout.parameters.named(model.parameters)[f"{first}.W"], -1, 0)
    if weights.ndim == 4:
        return _filters(weights, label)
    unflattened = [shape for *_, shape in leaves[: weighted[0] + 1] if math.prod(shape) == weights.shape[1]]
    weights = weights.reshape(-1, *unflattened[0])
    numbers = list(range(len(model.classes))) if label is None else [class_number(model.classes, label)]
    if len(weighted) == 1:
        numbers = numbers[:_MOST_OUTPUTS]
        return WeightPictures("outputs", weights[numbers], numbers, [model.classes[n] for n in numbers])
    numbers, each = numbers[:_MOST_CLASSES], _UNITS_OF_EACH_CLASS if label is None else _UNITS_OF_ONE_CLASS
    learned = _less_the_start(model, first, weights)
    voices = _voices(_slopes(model, first, numbers), weights if learned is None else learned)
    units = np.argsort(-voices, axis=1, kind="stable")[:, :each].ravel().tolist()
    shown = None if raw or learned is None else learned[units]
    return WeightPictures("hidden", weights[units], units, [model.classes[n] for n in numbers], shown)


def _less_the_start(model: Model, name: str, weights: Array) -> Array | None:
    """The record's seed gives the start again. Decay has shrunk it, by a factor that least squares finds."""
    record, packing = model.record, model.layout.parameters
    if not (record.run and record.recipe):
        return None
    start = packing.named(packing.start(record.recipe["init"], record.run.seed))[f"{name}.W"]
    start = start.T.reshape(weights.shape)
    if not np.ptp(start):
        return None
    remaining = np.vdot(weights, start) / np.vdot(start, start)
    return np.asarray(weights - remaining * start)


def _filters(weights: Array, label: str | None) -> WeightPictures:
    if label is not None:
        raise GlassnetError(
            "This model starts with filters, which all classes share. Leave out the class, or use `plot why`."
        )
    return WeightPictures("filters", weights[:_MOST_FILTERS], list(range(len(weights)))[:_MOST_FILTERS], [])


def _voices(slopes: Array, weights: Array) -> Array:
    """(classes, units): how far each unit lifts a class, on the input that the units draw for that class.

    That input, the sum of the units' `weights` by their `slopes`, stands in for the class's examples.
    """
    rows = weights.reshape(len(weights), -1)
    rises = slopes @ rows @ rows.T
    return np.where(slopes > 0, slopes * rises, slopes)


def _slopes(model: Model, name: str, classes: list[int]) -> Array:
    """(classes, units): how fast each unit of a layer lifts a class above the others.

    They come from backpropagation, averaged over random inputs, so any layers may lie in between.
    """
    x = np.random.default_rng(0).standard_normal((128, *model.layout.shapes[0]), np.float32)
    logits, backpropagate = model.network.forward(x, model.parameters, model.state)
    slopes = []
    for number in classes:
        dy: Array = np.full_like(logits, -1 / logits.shape[1])
        dy[:, number] += 1
        gradient, _ = backpropagate(dy / len(x))
        slopes.append(model.layout.parameters.named(gradient)[f"{name}.b"])  # A bias's slope is its unit's.
    return np.array(slopes)
