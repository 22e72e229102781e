"""How good a model is on labelled data, never counting what it learned from as a test."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked
from glassnet.data import Dataset, Split
from glassnet.data.listing import folded
from glassnet.data.wording import some_of
from glassnet.errors import GlassnetError
from glassnet.model.parts import Parts
from glassnet.nn import Array

log = logging.getLogger("glassnet")

_MOST_COLUMNS = 20  # of a confusion matrix in a notebook


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """`examples` are those scored, their labels being indices into the model's `classes`.

    `learned` is true if the model learned from all of them. The score then is no test.

    >>> import glassnet
    >>> score = glassnet.train("sample", "softmax", epochs=1).evaluate("sample")
    >>> score.count, score.confusion.shape, score.interval[0] < score.accuracy < score.interval[1]
    (1000, (10, 10), True)
    """

    classes: tuple[str, ...]
    examples: Split
    probabilities: Array  # (n, classes)
    source: str  # which examples these are, in words
    learned: bool = False

    def __repr__(self) -> str:
        words = f"Accuracy {accuracy_in_words(self.accuracy, self.count)} in {self.source}"
        return words + ", all of which the model learned from" * self.learned

    def _repr_html_(self) -> str:
        from glassnet.markup import element, table

        answers = self.classes if len(self.classes) <= _MOST_COLUMNS else ()
        rows = (
            [name, f"{share:.1%}", *(count or "·" for count in row[: len(answers)])]
            for (name, share), row in zip(self.per_class.items(), self.confusion.tolist(), strict=True)
            if share is not None
        )
        header = ["class", "right", *(f"→{name}" for name in answers)]
        return element("div", element("p", repr(self)), table(header, rows))

    @property
    def count(self) -> int:
        return len(self.examples)

    @property
    def confusion(self) -> NDArray[np.intp]:
        """Counts, with a row for each true class and a column for each answer."""
        size = len(self.classes)
        cells = self.examples.labels * size + self.probabilities.argmax(axis=1)
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.probabilities.argmax(axis=1) == self.examples.labels))

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.accuracy, self.count)

    @property
    def per_class(self) -> dict[str, float | None]:
        """Each class's share of right answers; None where it has no examples."""
        confusion = self.confusion
        rows = zip(self.classes, confusion.diagonal().tolist(), confusion.sum(axis=1).tolist(), strict=True)
        return {name: right / count if count else None for name, right, count in rows}


def wilson_interval(accuracy: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of an accuracy measured on `count` examples."""
    pull = 1.959964**2 / count
    half = math.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4)
    low, high = ((accuracy + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return max(0, low), min(1, high)


def accuracy_in_words(accuracy: float, count: int) -> str:
    low, high = wilson_interval(accuracy, count)
    places = 2 if count >= 5000 else 1
    return f"{accuracy:.{places}%} (95% interval {low:.{places}%} to {high:.{places}%}) on {count:,} examples"


@checked
def evaluate(model: Parts, data: Dataset, *, allow_learned: bool = False) -> Evaluation:
    """Score the test split if there is one, else all the data, matching classes by name.

    Examples that the model learned from are left out. If that is all of them, it is an error unless
    `allow_learned`.
    """
    examples = data.test or Split.joined(list(data.splits.values()))
    source = f"the test split of {data.name}" if data.test else data.name
    examples = in_classes(model.classes, data.classes, examples, source)
    examples = examples.in_columns(model.preparation.columns, data.name)
    seen = model.learned.includes(examples) if model.learned else np.zeros(len(examples), bool)
    if seen.all() and not allow_learned:
        raise GlassnetError(
            f"The model learned from all {len(examples):,} examples in {source}, so they cannot test it. "
            f"Give it new ones.{_earlier_score(model)}"
        )
    if seen.any() and not seen.all():
        log.warning("Left out: %s examples in %s that the model learned from.", f"{seen.sum():,}", source)
        examples = examples.take(np.flatnonzero(~seen))
    probabilities = model.loss.probabilities(model.logits_of(examples) / model.calibration.temperature)
    return Evaluation(model.classes, examples, probabilities, source, bool(seen.all()))


def in_classes(ours: tuple[str, ...], classes: tuple[str, ...], examples: Split, source: str) -> Split:
    """The examples, with labels that index a model's classes, `ours`. Those of other classes are left out."""
    number = {folded(name): index for index, name in enumerate(ours)}
    exact = {name: index for index, name in enumerate(ours)}
    numbers = np.array([exact.get(name, number.get(folded(name), -1)) for name in classes], np.int32)
    labels = numbers[examples.labels]
    unknown = [classes[label] for label in np.unique(examples.labels[labels < 0])]
    if (labels < 0).all():
        raise GlassnetError(
            f"The classes in {source} ({some_of(unknown)}) are not the model's ({some_of(ours)}). "
            "Classes are matched by name: rename them, or give other data."
        )
    examples = replace(examples, labels=labels)
    if not unknown:
        return examples
    log.warning(
        "Left out: %d examples of classes that the model lacks (%s).", (labels < 0).sum(), some_of(unknown)
    )
    return examples.take(np.flatnonzero(labels >= 0))


def _earlier_score(model: Parts) -> str:
    score = model.record.held_out_score
    return f" In training, it scored {score.accuracy:.1%} on examples set aside." if score else ""
