"""Where a model goes wrong, and whether its confidence can be believed."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked
from glassnet.data import Dataset
from glassnet.data.dataset import Indices
from glassnet.explain.tiles import as_rgb, in_rows, tile_panel
from glassnet.explain.view import BLUE, GREY, INK, Panel, View, literal
from glassnet.model import Model
from glassnet.model.evaluation import Evaluation, accuracy_in_words, evaluate, wilson_interval
from glassnet.nn import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = 20  # in a drawn confusion matrix
_SHOWN, _BINS = 18, 10
_HARMLESS = 0.05  # a calibration error that would change few decisions


@dataclass(frozen=True)
class Bin:
    """Answers of about the same confidence."""

    count: int
    confidence: float
    accuracy: float


@dataclass(frozen=True, eq=False, repr=False)
class Mistakes(View):
    """Where the answers in `score` go wrong, and whether their confidence can be believed."""

    score: Evaluation

    @cached_property
    def answers(self) -> Indices:
        return np.asarray(self.score.probabilities.argmax(axis=1))

    @cached_property
    def confidences(self) -> Array:
        return np.asarray(self.score.probabilities.max(axis=1))

    @cached_property
    def confusion(self) -> NDArray[np.intp]:
        """Counts, with a row for each true class and a column for each answer."""
        return self.score.confusion

    @cached_property
    def errors(self) -> Indices:
        """Indices into `score.examples` of the wrong answers, the most confident first."""
        wrong = np.flatnonzero(self.answers != self.score.examples.labels)
        return wrong[np.argsort(-self.confidences[wrong], kind="stable")]

    @property
    def mix_ups(self) -> list[tuple[str, str, int]]:
        """The commonest errors: the true class, the answer, and how often."""
        wrong, classes = self.errors, self.score.classes
        pairs = zip(self.score.examples.labels[wrong].tolist(), self.answers[wrong].tolist(), strict=True)
        return [
            (classes[own], classes[other], n) for (own, other), n in Counter(sorted(pairs)).most_common(5)
        ]

    @cached_property
    def busiest(self) -> Indices:
        """The classes that a drawn matrix has room for: all, or those in the most errors."""
        errors = self.confusion.sum(axis=0) + self.confusion.sum(axis=1) - 2 * self.confusion.diagonal()
        return np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES])

    @cached_property
    def bins(self) -> list[Bin]:
        which, right = (
            np.minimum(self.confidences * _BINS, _BINS - 1).astype(int),
            self.answers == self.score.examples.labels,
        )
        members = (which == number for number in np.unique(which))
        return [
            Bin(int(own.sum()), float(self.confidences[own].mean()), float(right[own].mean()))
            for own in members
        ]

    @property
    def calibration_error(self) -> float:
        """The mean gap between confidence and accuracy, over ten bins of confidence."""
        return sum(each.count * abs(each.confidence - each.accuracy) for each in self.bins) / self.score.count

    @cached_property
    def _chance_error(self) -> float:
        """The calibration error that a true confidence would exceed one time in twenty, by chance."""
        counts, confidences = np.transpose([(each.count, each.confidence) for each in self.bins])
        right = np.random.default_rng(0).binomial(
            counts.astype(int), confidences.clip(0, 1), (1000, len(counts))
        )
        return float(np.quantile(np.abs(right - counts * confidences).sum(axis=1), 0.95) / self.score.count)

    @property
    def is_believable(self) -> bool:
        """Whether unseen examples show no gap between confidence and accuracy that is both real and large."""
        return not self.score.learned and self.calibration_error <= max(_HARMLESS, self._chance_error)

    @property
    def calibration_in_words(self) -> str:
        """The answer to "Can its confidence be believed?"."""
        confidence, accuracy = self.confidences.mean(), self.score.accuracy
        if self.score.learned:
            answer = "No, not on this evidence: it learned from these examples."
        elif not self.is_believable:
            answer = f"No: it is {'surer' if confidence > accuracy else 'less sure'} than it should be."
        elif self._chance_error > _HARMLESS:
            answer = f"Yes, as far as {self.score.count:,} examples can tell."
        else:
            answer = "Yes."
        return (
            f"{answer} Its mean confidence is {confidence:.1%} and its accuracy {accuracy:.1%}. Among "
            f"answers of like confidence, they differ by {100 * self.calibration_error:.1f} points."
        )

    @property
    def mix_ups_in_words(self) -> str:
        worst = ", ".join(f"{own} taken for {other} ({count})" for own, other, count in self.mix_ups[:3])
        return f"The commonest errors are {worst}." if worst else "It makes no errors on these examples."

    def panels(self) -> list[Panel]:
        classes, examples, worst = self.score.classes, self.score.examples, self.errors[:_SHOWN]
        captions = [f"{classes[examples.labels[n]]}\n→ {classes[self.answers[n]]}" for n in worst]
        rows = in_rows([as_rgb(examples.inputs[n]) for n in worst], 6)
        alt = f"The {len(worst)} most confident errors, each with its label and the model's answer."
        return [
            Panel(
                "Confusion matrix",
                f"The confusion matrix. {self.mix_ups_in_words}",
                self._draw_confusion,
                4.2,
            ),
            *(
                [tile_panel("The most confident errors", alt, rows, captions=captions, across=6)]
                if rows
                else []
            ),
            self.calibration_panel(),
        ]

    def calibration_panel(self) -> Panel:
        alt = f"Accuracy against confidence. Can it be believed? {self.calibration_in_words}"
        return Panel("Calibration", alt, self._draw_calibration)

    def _draw_confusion(self, axes: Axes) -> None:
        counts = self.confusion[np.ix_(self.busiest, self.busiest)]
        is_right = np.eye(len(counts), dtype=bool)
        wrong = np.where(is_right, 0, counts)
        axes.imshow(wrong, cmap="Oranges", vmin=0, vmax=1.6 * max(wrong.max(), 1))
        axes.imshow(np.where(is_right, 0.2, np.nan), cmap="Blues", vmin=0, vmax=1)
        for own, other in np.argwhere(counts):
            size = 8 if len(counts) <= 12 else 5.5
            axes.text(
                other,
                own,
                counts[own, other],
                ha="center",
                va="center",
                size=size,
                color=INK,
                in_layout=False,
            )
        names = [literal(self.score.classes[number], 12) for number in self.busiest]
        axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 2 else 0)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="answer", ylabel="label")

    def _draw_calibration(self, axes: Axes) -> None:
        from matplotlib.ticker import PercentFormatter

        confidence, accuracy = np.array([(each.confidence, each.accuracy) for each in self.bins]).T
        intervals = np.array([wilson_interval(each.accuracy, each.count) for each in self.bins]).T
        axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="confidence that is true")
        axes.vlines(confidence, *intervals, color=BLUE, linewidth=1, alpha=0.5)
        axes.plot(confidence, accuracy, "o", color=BLUE, label="the model, with 95% intervals")
        axes.set(
            xlim=(0, 1.03), ylim=(0, 1.03), xlabel="confidence", ylabel="share of answers that are right"
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right")
        axes.grid()

    def __str__(self) -> str:
        score = self.score
        caveat = " It learned from these, so this is no test." if score.learned else ""
        return (
            f"Accuracy {accuracy_in_words(score.accuracy, score.count)} in {score.source}.{caveat}\n"
            f"{self.mix_ups_in_words}\nCan its confidence be believed? {self.calibration_in_words}"
        )


@checked
def find_mistakes(model: Model, data: Dataset) -> Mistakes:
    """On the test split if there is one, else on all the data, leaving out what the model learned from."""
    return Mistakes(evaluate(model, data, allow_learned=True))
