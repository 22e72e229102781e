"""A model in words: its layers, the settings that it was trained with, its scores and its curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple

from glassnet.escaping import printable
from glassnet.markup import Html, chart, element, table
from glassnet.model.evaluation import accuracy_in_words
from glassnet.model.parts import Parts
from glassnet.model.record import HistoryEntry, Record
from glassnet.nn import Layer, Shape, Statistic

_SPLITS = {"train": "Training", "valid": "Validation", "test": "Test"}
_HEADER = ("layer", "output", "weights")


class LayerRow(NamedTuple):
    name: str
    output: Shape
    weights: int


@dataclass(frozen=True, repr=False)
class Summary:
    """Each layer's output and number of weights, then the settings and scores. Print it, or show it.

    >>> import glassnet
    >>> glassnet.train("sample", "softmax", epochs=1).summary().layers[-1]
    LayerRow(name='1 Dense(10)', output=(10,), weights=7850)
    """

    layers: tuple[LayerRow, ...]
    record: Record

    @classmethod
    def of(cls, model: Parts) -> Summary:
        layers = [LayerRow("input", model.preparation.shape, 0)]
        if backbone := model.backbone:
            size = sum(tensor.size for tensor in backbone.tensors.values())
            layers.append(LayerRow(f"{backbone.name}, frozen", (backbone.width,), size))
        for place, layer, inputs in model.network.leaves(model.layout.shapes[0]):
            output, specs = layer.declare(inputs)
            size = sum(spec.size for spec in specs.values() if not isinstance(spec, Statistic))
            layers.append(LayerRow(f"{place} {_as_written(layer)}", tuple(output), size))
        return cls(tuple(layers), model.record)

    def __repr__(self) -> str:
        rows = [_HEADER, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [f"{a:<{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}".rstrip() for a, b, c in rows]
        return "\n".join(map(printable, [*lines, *training_in_words(self.record)]))

    def _repr_html_(self) -> str:
        return element("div", table(_HEADER, self._rows()), training_as_html(self.record))

    def _rows(self) -> list[tuple[str, str, str]]:
        total = LayerRow("in all", (), sum(layer.weights for layer in self.layers))
        return [
            (name, " x ".join(map(str, output)), f"{weights:,}" if weights else "")
            for name, output, weights in (*self.layers, total)
        ]


def _as_written(layer: Layer) -> str:
    """Such as Conv(16, 5, padding=2): without the fields that have their defaults."""
    arguments = []
    for field in fields(layer) if is_dataclass(layer) else ():
        if (value := getattr(layer, field.name)) != field.default:
            arguments.append(f"{field.name}={value}" if isinstance(field.default, int) else str(value))
    return f"{type(layer).__name__}({', '.join(arguments)})"


def training_in_words(record: Record) -> list[str]:
    """A line for the settings, and one for each score."""
    return [f"{heading:<20}{words}" for heading, words in _facts(record).items()]


def training_as_html(record: Record) -> Html:
    facts = (element("div", element("b", heading), " ", words) for heading, words in _facts(record).items())
    return element("div", *facts, curves(record.history))


def _facts(record: Record) -> dict[str, str]:
    facts = {"Settings": settings_in_words(record.recipe)} if record.recipe else {}
    for name in (name for name in _SPLITS if name in record.scores):
        score = record.scores[name]
        if name == "train":
            words = f"{score.accuracy:.1%} on {score.count:,} examples that it learned from"
        else:
            which = "that were set aside" if score.set_aside else f"in the {name} split"
            words = f"{accuracy_in_words(score.accuracy, score.count)} {which}"
        facts[f"{_SPLITS[name]} accuracy"] = words
    return facts


def settings_in_words(recipe: dict[str, Any]) -> str:
    """From a recipe's description: how steps are taken, then all that is added to textbook descent."""
    steps = [recipe["optimizer"], f"lr {recipe['lr']:g} {recipe['schedule']}"]
    steps += [f"momentum {recipe['momentum']:g}"] * bool(recipe["momentum"])
    steps += [f"batch {recipe['batch_size']}", f"init {recipe['init']}", recipe["loss"]["type"]]
    amounts = {
        "L2": recipe["l2"],
        "weight decay": recipe["weight_decay"],
        "label smoothing": recipe["loss"].get("smoothing"),
        "dropout": recipe["dropout"],
        **(recipe["augmentation"] or {}),
        "patience": recipe.get("patience"),
    }
    extras = [
        name if amount is True else f"{name} {amount:.3g}" for name, amount in amounts.items() if amount
    ]
    return f"{', '.join(steps)}; {', '.join(extras) or 'no regularisation'}"


def curves(history: Sequence[HistoryEntry]) -> Html:
    """The cost and the accuracy of each split."""
    entries: Sequence[Any] = history
    charts = []
    for figure, form in (("cost", ".3g"), ("accuracy", ".1%")) if entries else ():
        lines = {
            name: [(entry["epoch"], entry[name][figure]) for entry in entries if name in entry]
            for name in _SPLITS
        }
        drawn = {name: line for name, line in lines.items() if line and math.isfinite(line[-1][1])}
        charts.append(chart(figure, drawn, form))
    return element("div", *charts)
