"""Why a model gave its answer for one picture."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked
from glassnet.data import PictureFile
from glassnet.data.drawing_style import border
from glassnet.data.workers import in_parallel
from glassnet.explain.activations import backbone_outputs, channel_sheet, layer_outputs, stages
from glassnet.explain.examples import class_number
from glassnet.explain.tiles import as_rgb, diverging_key
from glassnet.explain.view import BLUE, DIVERGING, GREY, PANEL_WIDTH, RED, Panel, View, literal
from glassnet.model import Model
from glassnet.nn import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from glassnet.data.pictures import Picture

_PLACES, _PLACES_WITH_BACKBONE = 28, 7  # of the cover, along each side
_MOST_BARS = 12
_MOST_BYTES = 2**26  # of covered copies at a time


@dataclass(frozen=True, eq=False, repr=False)
class Why(View):
    """`seen` is the prepared picture or row. `importance`, (height, width) or (features,), is how far the
    log-odds of `label` fall when a place is covered. `gradient`, shaped like `seen`, is their slope in each
    of its values; a backbone has no backward pass, so then it is None. `activations` holds each layer's
    output."""

    seen: NDArray[Any]
    label: str
    probabilities: dict[str, float]
    importance: Array
    gradient: Array | None
    activations: dict[str, Array]
    shown: list[str]  # the layers that are drawn

    def panels(self) -> list[Panel]:
        alt = f"What mattered for the answer {self.label}. {self}"
        sheets = {name: channel_sheet(self.activations[name]) for name in self.shown}
        height = 0.5 + sum(
            0.3 + (PANEL_WIDTH - 0.2) * len(sheet) / max(sheet.shape[1], 32) for sheet in sheets.values()
        )
        layers = f"The activations of the layers {', '.join(self.shown)}: red is positive and blue negative."
        return [
            Panel(f"What speaks for {self.label}", alt, self._draw_importance, 3.2),
            *self._gradient_panels(),
            Panel("The answer", self._ranking(), self._draw_answer, 3.2),
            Panel("Layer by layer", layers, lambda axes: self._draw_layers(axes, sheets), height),
        ]

    def _draw_importance(self, axes: Axes) -> None:
        if self.seen.ndim == 1:
            _draw_features(axes, self.importance, "log-odds lost when set to its mean")
        else:
            self._draw_map(
                axes, self.importance, "against  ←  log-odds lost when covered  →  for", "bilinear"
            )

    def _gradient_panels(self) -> list[Panel]:
        if (gradient := self.gradient) is None:
            return []

        def draw(axes: Axes) -> None:
            if gradient.ndim == 1:
                _draw_features(axes, gradient, "log-odds gained for each unit of the feature")
            else:
                key = "darker helps  ←  log-odds per level  →  brighter helps"
                self._draw_map(axes, gradient.sum(axis=2), key, "nearest")

        alt = f"The gradient of the log-odds of {self.label}. Raising a red value raises them."
        return [Panel("The gradient, by backpropagation", alt, draw, 3.2)]

    def _draw_map(self, axes: Axes, values: Array, key: str, interpolation: str) -> None:
        (height, width), limit = values.shape, float(np.abs(values).max()) or 1
        picture, beside = as_rgb(self.seen), (1.05 * width, 2.05 * width, height, 0)
        axes.imshow(picture, extent=(0, width, height, 0))
        axes.imshow(
            values, cmap=DIVERGING, vmin=-limit, vmax=limit, extent=beside, interpolation=interpolation
        )
        grey = picture.mean(axis=2)
        grey = (
            255 - grey if np.percentile(border(picture[None]), 50) < 30 else grey
        )  # Dark ink hides less of the map.
        axes.imshow(grey, cmap="gray", alpha=0.3, extent=beside)
        axes.set(xlim=(0, 2.05 * width), ylim=(height, 0), anchor="N")
        axes.set_axis_off()
        diverging_key(axes, limit, key)

    def _likeliest(self) -> dict[str, float]:
        return dict(sorted(self.probabilities.items(), key=lambda item: -item[1])[:5])

    def _draw_answer(self, axes: Axes) -> None:
        likeliest = self._likeliest()
        colours = [BLUE if name == self.label else GREY for name in likeliest]
        bars = axes.barh(range(len(likeliest)), list(likeliest.values()), 0.6, color=colours)
        axes.bar_label(bars, fmt="{:.1%}", padding=3)
        axes.set_yticks(range(len(likeliest)), map(literal, likeliest))
        axes.set(xlim=(0, 1.2), xticks=[], ylim=(4.5, -0.5), box_aspect=0.65, anchor="N")
        axes.spines["bottom"].set_visible(False)

    def _draw_layers(self, axes: Axes, sheets: dict[str, NDArray[np.float32]]) -> None:
        from matplotlib import colormaps

        top, colours = 0.0, colormaps[DIVERGING].with_extremes(bad="#d9dee3")
        for name, sheet in sheets.items():
            shape = " x ".join(map(str, self.activations[name].shape))
            axes.text(0, top + 0.055, f"{name}: {shape}", size=9, va="bottom")
            pixel = 1 / max(sheet.shape[1], 32)
            extent = 0, sheet.shape[1] * pixel, top + 0.065 + len(sheet) * pixel, top + 0.065
            axes.imshow(sheet, cmap=colours, vmin=-1, vmax=1, extent=extent)
            top = extent[2]
        axes.set(xlim=(0, 1), ylim=(top, 0), anchor="N")
        axes.set_axis_off()

    def _ranking(self) -> str:
        return (
            f"The likeliest classes: {', '.join(f'{name} {p:.1%}' for name, p in self._likeliest().items())}."
        )

    def __str__(self) -> str:
        place = np.unravel_index(self.importance.argmax(), self.importance.shape)
        if len(place) == 1:
            return f"{self._ranking()} Feature {place[0]} speaks most for {self.label}."
        down, across = (3 * at // size for at, size in zip(place, self.importance.shape, strict=True))
        where = f"{('top', 'middle', 'bottom')[down]}{(' left', '', ' right')[across]}"
        return f"{self._ranking()} The {where} of the picture speaks most for {self.label}."


def _draw_features(axes: Axes, values: Array, meaning: str) -> None:
    largest = np.argsort(-np.abs(values))[:_MOST_BARS]
    colours = [RED if value > 0 else BLUE for value in values[largest]]
    axes.barh([f"feature {n}" for n in largest], values[largest], color=colours)
    axes.set_xlabel(meaning)
    axes.invert_yaxis()


@checked
def why_this_answer(model: Model, picture: Picture | PictureFile, label: str | None = None) -> Why:
    """Covers each part of a picture (or each value of a row) in turn, and sees what becomes of the answer.

    That needs no gradient, so it also works through a backbone. Other models give their gradient too.
    `label` asks about another class.
    """
    classes, preparation, backbone = model.classes, model.preparation, model.backbone
    seen: NDArray[Any] = (
        preparation.rows(picture)[0] if len(preparation.shape) == 1 else preparation.prepare(picture)
    )
    network_input = backbone.features(seen) if backbone else seen
    probabilities = model.probabilities(network_input[None])[0]
    number = int(probabilities.argmax()) if label is None else class_number(classes, label)

    def log_odds(inputs: list[NDArray[Any]]) -> Array:
        logits = model.logits(np.stack(inputs)) / model.calibration.temperature
        return np.asarray(logits[:, number] - np.logaddexp.reduce(np.delete(logits, number, axis=1), axis=1))

    covers, importance, times = _covers(model, seen), np.zeros(seen.shape[:2]), np.zeros(seen.shape[:2])
    blank, whole = _blank(model, seen), log_odds([network_input])[0]
    at_once = min(256, _MOST_BYTES // seen.nbytes + 1)
    for start in range(0, len(covers), at_once):
        some = covers[start : start + at_once]
        variants = [seen.copy() for _ in some]
        for variant, cover in zip(variants, some, strict=True):
            variant[cover] = blank[cover]
        if backbone:
            variants = list(in_parallel(backbone.features, variants, "Covering parts"))
        for cover, left in zip(some, log_odds(variants), strict=True):
            # A cover says most about its middle.
            share = functools.reduce(
                np.multiply.outer, [np.hanning(side + 2)[1:-1] for side in times[cover].shape]
            )
            importance[cover] += share * (whole - left)
            times[cover] += share

    outputs = layer_outputs(model, network_input)
    maps = backbone_outputs(backbone, seen) if backbone else {}
    by_class = dict(zip(classes, probabilities.tolist(), strict=True))
    shown = [*maps, *stages(model, outputs)]
    gradient = None if backbone else _gradient(model, seen, number)
    return Why(seen, classes[number], by_class, importance / times, gradient, maps | outputs, shown)


def _gradient(model: Model, seen: NDArray[Any], number: int) -> Array:
    """The log-odds are z_c - log(sum of exp z_k over the others): their slope is 1 in z_c, and minus its
    share of that sum in each z_k."""
    logits, backpropagate = model.network.forward(model.normalised(seen[None]), model.parameters, model.state)
    others = logits / model.calibration.temperature
    others[:, number] = -np.inf
    dlogits = -np.exp(others - np.logaddexp.reduce(others, axis=1))
    dlogits[:, number] = 1
    dx = backpropagate(dlogits / model.calibration.temperature)[1][0]
    return np.asarray(dx / np.array(model.preparation.std, np.float32))


def _covers(model: Model, seen: NDArray[Any]) -> list[tuple[slice, ...]]:
    """Overlapping squares that reach a little past the edges, so that every pixel is covered about as
    often."""
    if seen.ndim == 1:
        return [(slice(place, place + 1),) for place in range(len(seen))]
    places, share = (_PLACES_WITH_BACKBONE, 0.28) if model.backbone else (_PLACES, 0.12)
    down, across = (
        [
            slice(max(0, round(centre - half)), round(centre + half))
            for half in [max(0.51, share * size / 2)]
            for centre in (np.arange(min(places, size)) + 0.5) * size / min(places, size)
        ]
        for size in seen.shape[:2]
    )
    return [(rows, columns) for rows in down for columns in across]


def _blank(model: Model, seen: NDArray[Any]) -> NDArray[Any]:
    """What a cover shows: a drawing's background, a photo's own mean colour, or a feature's mean."""
    if seen.ndim == 1:
        return np.broadcast_to(model.preparation.mean, seen.shape)
    drawing = model.preparation.drawing
    return np.broadcast_to(np.rint(drawing.background if drawing else seen.mean(axis=(0, 1))), seen.shape)
