"""Cost and accuracy as training went on."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from glassnet.arguments import checked
from glassnet.errors import GlassnetError
from glassnet.explain.samples import SPLIT_WORDS
from glassnet.explain.view import COLOURS, GREY, Panel, View, literal, table
from glassnet.model import Model
from glassnet.nn import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type History = Sequence[Mapping[str, Any]]
_DASHES: dict[str, Any] = {"train": "-", "valid": "--", "test": ":"}


@dataclass(frozen=True, eq=False)
class Curve:
    run: str
    split: str
    epoch: Array
    cost: Array
    accuracy: Array


@dataclass(frozen=True, eq=False, repr=False)
class Curves(View):
    """`curves` has the cost and accuracy along the way, for each run and split."""

    curves: list[Curve]

    def panels(self) -> list[Panel]:
        panels = []
        for measure, form in (("cost", ".3g"), ("accuracy", ".1%")):
            ends = (
                f"{curve.run}, {SPLIT_WORDS[curve.split].lower()}, goes from {values[0]:{form}} to "
                f"{values[-1]:{form}}"
                for curve in self.curves
                for values in [getattr(curve, measure)]
            )
            alt = f"The {measure} by epoch: {'; '.join(ends)}."
            panels.append(Panel(measure.capitalize(), alt, functools.partial(self._draw, measure=measure)))
        return panels

    def _draw(self, axes: Axes, measure: str) -> None:
        from matplotlib.lines import Line2D
        from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

        runs = dict(zip(dict.fromkeys(curve.run for curve in self.curves), itertools.cycle(COLOURS)))
        splits = dict(zip(_DASHES, COLOURS, strict=False))
        for curve in self.curves:
            colour = runs[curve.run] if len(runs) > 1 else splits[curve.split]
            marker = "o" if len(curve.epoch) == 1 else ""
            axes.plot(curve.epoch, getattr(curve, measure), marker + _DASHES[curve.split], color=colour)
        axes.set(xlabel="epoch", xlim=(0, None))
        axes.grid()
        values = np.concatenate([getattr(curve, measure) for curve in self.curves])
        if measure == "cost":
            if 0 < 8 * values.min() < values.max():
                axes.set_yscale("log")
                axes.yaxis.set_major_locator(
                    LogLocator(subs=(1, 3) if values.max() < 1e3 * values.min() else (1,))
                )
                axes.yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
        else:
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        key = [(Line2D([], [], color=runs[run]), literal(run, 32)) for run in runs if len(runs) > 1]
        for split in dict.fromkeys(curve.split for curve in self.curves):
            line = Line2D([], [], linestyle=_DASHES[split], color=GREY if len(runs) > 1 else splits[split])
            key.append((line, SPLIT_WORDS[split].lower()))
        axes.legend(*zip(*key, strict=True), fontsize=8, ncols=1 + (len(key) > 4))

    def __str__(self) -> str:
        rows = [
            [
                curve.run,
                curve.split,
                f"{curve.epoch[-1]:g}",
                f"{curve.cost[-1]:.4f}",
                f"{curve.accuracy[-1]:.2%}",
            ]
            for curve in self.curves
        ]
        return table([["run", "split", "epochs", "cost", "accuracy"], *rows])


@checked
def learning_curves(runs: Model | Mapping[str, Model | History], *, test: bool = False) -> Curves:
    """The curves of one model, or of several by name. A `Diverged` run's history can stand for its model.

    The test split's curves are drawn only with `test`, and need a run that recorded them.
    """
    if isinstance(runs, Model):
        runs = {runs.record.recipe_name or "the run": runs}
    curves = []
    for name, run in runs.items():
        history: History = run.record.history if isinstance(run, Model) else run
        if not history:
            raise GlassnetError(f"{name} holds no history of its training, so it has no curves.")
        if test and not any("test" in entry for entry in history):
            raise GlassnetError(f"{name} did not record a test curve. Train it again with --test-curve.")
        for split in ("train", "valid", "test") if test else ("train", "valid"):
            marks = [(e["epoch"], e[split]["cost"], e[split]["accuracy"]) for e in history if split in e]
            if marks:
                curves.append(Curve(name, split, *np.array(marks, float).T))
    return Curves(curves)
