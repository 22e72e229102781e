"""Gathers the views that apply to a model, and fills in the page."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from glassnet import nn
from glassnet.arguments import checked
from glassnet.data import Dataset
from glassnet.errors import GlassnetError
from glassnet.explain.curves import learning_curves
from glassnet.explain.health import check_health
from glassnet.explain.labels import suspect_labels
from glassnet.explain.landscape import two_weight_landscape
from glassnet.explain.map import map_of
from glassnet.explain.mistakes import Mistakes, find_mistakes
from glassnet.explain.report import gallery
from glassnet.explain.report.advice import Adviser
from glassnet.explain.report.verdict import held_out_score, verdict
from glassnet.explain.samples import show
from glassnet.explain.view import PANEL_WIDTH, Panel, figure_of, rendered
from glassnet.explain.weights import weight_pictures
from glassnet.explain.why import Why, why_this_answer
from glassnet.files import atomic_write
from glassnet.model import Model
from glassnet.training.health import layer_name

_MAPPED = 400  # examples; laying out more would take longer than all the rest of the page


@dataclass(frozen=True)
class Drawn:
    source: str  # a data address
    alt: str
    aspect: float


@checked
def write_report(
    model: Model,
    data: Dataset,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    data_arguments: Sequence[str] = (),
    model_file: str = "MODEL",
    progress: Callable[[str, int, int], None] | None = None,
) -> list[str]:
    """Write one HTML file that needs no network. Returns its opening sentences, on how good the model is.

    Its advice names the data by `data_arguments`, such as a folder's path, and the model by `model_file`.
    `progress` is called with what is being done, the steps done and the steps in all.
    """
    steps = ["Scoring", "Judging labels", "Looking inside", "Drawing"]

    def begin(step: str) -> None:
        if progress:
            progress(step, steps.index(step), len(steps))

    begin("Scoring")
    own = shown = find_mistakes(model, data)
    begin("Judging labels")
    suspects = _if_it_applies(lambda: suspect_labels(data, model))
    recipe = model.record.recipe or {}
    if own.score.learned and suspects and suspects.recipe == recipe.get("name"):
        shown = Mistakes(suspects.judged)
    begin("Looking inside")
    health = check_health(model, data)
    views = {
        "curves": _if_it_applies(lambda: learning_curves(model)),
        "weights": _if_it_applies(lambda: weight_pictures(model)),
        "landscape": None
        if model.backbone
        else _if_it_applies(lambda: two_weight_landscape(model, data, grid=36)),
        "health": health,
        "map": _if_it_applies(lambda: map_of(model, own, _MAPPED)),
        "samples": show(data),
    }
    whys = _explained_answers(model, own)
    adviser = Adviser(model, data, shown, health, suspects, data_arguments or [data.name], model_file)
    begin("Drawing")
    opening = verdict(model, own, shown)
    content = {
        "title": title or f"{recipe.get('name', 'A model')} on {data.name}",
        "headline": _headline(model, own),
        "verdict": opening,
        "next_steps": adviser.next_steps(),
        "mistakes": shown,
        "by_other_models": shown is not own,
        # Once some are left out, examples' numbers are no longer those that `show --index` takes.
        "can_be_found": data.train.files or shown.score.count == len(data.test or data.train),
        "matrix": gallery.matrix(shown, data),
        "errors": gallery.error_cards(shown, data),
        "calibration": _drawn([shown.calibration_panel()]),
        "suspects": suspects,
        "suspect_cards": gallery.suspect_cards(suspects) if suspects else [],
        "whys": [(heading, _drawn(why.panels())) for heading, why in whys.items()],
        "views": views,
        "figures": {name: _drawn(view.panels()) for name, view in views.items() if view},
        "model": model,
        "layers": _layers(model),
    }
    with atomic_write(Path(path)) as file:
        file.write(_filled(content).encode(errors="replace"))
    return opening


def _if_it_applies[Result](view: Callable[[], Result]) -> Result | None:
    try:
        return view()
    except GlassnetError:
        return None


def _headline(model: Model, own: Mistakes) -> tuple[float, str]:
    if not own.score.learned:
        return own.score.accuracy, "right on examples that it has never seen"
    if held := held_out_score(model):
        return held[0], "right on examples that were set aside in training"
    return own.score.accuracy, "right on its own training examples, which is no test"


def _explained_answers(model: Model, own: Mistakes) -> dict[str, Why]:
    """A typical right answer, and the most confident error."""
    examples, classes = own.score.examples, model.classes
    right = np.flatnonzero(own.answers == examples.labels)
    chosen = {}
    for index in right[np.argsort(own.confidences[right])][len(right) // 2 :][:1]:
        chosen[f"A typical right answer: {classes[own.answers[index]]}"] = index
    for index in own.errors[:1]:
        chosen[
            f"The most confident error: {classes[examples.labels[index]]} taken for "
            f"{classes[own.answers[index]]}"
        ] = index
    pictures = examples.files or examples.inputs
    return {heading: why_this_answer(model, pictures[index]) for heading, index in chosen.items()}


def _drawn(panels: Iterable[Panel]) -> list[Drawn]:
    """Each panel is a picture of its own, so that a narrow screen can put one under another."""
    return [
        Drawn(
            gallery.data_address(rendered(figure_of([panel])), "png"), panel.alt, PANEL_WIDTH / panel.height
        )
        for panel in panels
    ]


def _layers(model: Model) -> list[tuple[str, str, int]]:
    leaves = model.network.leaves(model.layout.shapes[0])
    declared = ((layer_name(name, layer), *layer.declare(given)) for name, layer, given in leaves)
    return [
        (
            name,
            " x ".join(map(str, shape)),
            sum(s.size for s in specs.values() if not isinstance(s, nn.Statistic)),
        )
        for name, shape, specs in declared
    ]


def _filled(content: dict[str, Any]) -> str:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("glassnet.explain.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": "{:.1%}".format, "number": "{:,}".format}
    return pages.get_template("report.html").render(content)
