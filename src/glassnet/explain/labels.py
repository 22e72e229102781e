"""Training labels that are probably wrong.

A model can learn a wrong label by heart, so its own opinion is of little use. Instead each example is judged
by a quick model that never saw it.
"""

from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked
from glassnet.data import Dataset, Split
from glassnet.data.dataset import Indices, shuffled_by_class
from glassnet.data.duplicates import find_groups
from glassnet.errors import GlassnetError
from glassnet.explain.examples import example_name
from glassnet.explain.tiles import as_rgb, in_rows, tile_panel
from glassnet.explain.view import Panel, View, table
from glassnet.model import Calibration, Model
from glassnet.model.evaluation import Evaluation
from glassnet.nn import Array
from glassnet.training.defaults import TRANSFER
from glassnet.training.holdout import Splits, assign_folds
from glassnet.training.learner import Learner
from glassnet.training.recipe import Recipe
from glassnet.training.recipes import FAST, MLP
from glassnet.training.settings import Settings

FOLDS = 3
LIKELY = 0.9  # how sure of another class a judge must be
_SHOWN = 18
_JUDGE_STEPS, _FEWEST_STEPS = 300, 60
_MOST_EXAMPLES, _MOST_OF_A_CLASS = (
    50_000,
    1000,
)  # A judge learns from so many examples, or so many a class if more.


@dataclass(frozen=True, eq=False, repr=False)
class Suspects(View):
    """`judged` holds the judges' answers for the training examples at `indices`; they used `recipe`."""

    data: Dataset
    indices: Indices
    judged: Evaluation
    recipe: str

    @cached_property
    def doubt(self) -> Array:
        """For each judged example, the likeliest other class's probability less that of its label: -1 to
        1."""
        others = self.judged.probabilities.copy()
        own = np.arange(self.judged.count), self.judged.examples.labels
        others[own] = 0
        return np.asarray(others.max(axis=1) - self.judged.probabilities[own])

    @property
    def order(self) -> Indices:
        """Indices into the training split, the most doubtful label first."""
        return self.indices[np.argsort(-self.doubt, kind="stable")]

    @property
    def likely(self) -> int:
        """How many labels a judge contradicts with confidence."""
        return int(((self.doubt > 0) & (self.judged.probabilities.max(axis=1) >= LIKELY)).sum())

    def worst(self, count: int | None = _SHOWN) -> list[tuple[int, str, str, float]]:
        """Contradicted examples, the worst first: each one's index, label, likelier class and its
        probability."""
        judged, doubt = self.judged, self.doubt
        return [
            (
                int(self.indices[n]),
                judged.classes[judged.examples.labels[n]],
                judged.classes[p.argmax()],
                float(p.max()),
            )
            for n in np.argsort(-doubt, kind="stable")[: int((doubt > 0).sum())][:count]
            for p in [judged.probabilities[n]]
        ]

    @property
    def summary(self) -> str:
        return (
            f"Models that had not seen them agree with {self.judged.accuracy:.1%} of the "
            f"{self.judged.count:,} training labels, and confidently contradict {self.likely:,}."
        )

    def panels(self) -> list[Panel]:
        worst = self.worst()
        tiles = [as_rgb(self.data.train.inputs[index]) for index, *_ in worst]
        captions = [f"{label}, or\n{other}?" for _, label, other, _ in worst]
        return [
            tile_panel(
                "Likely wrong labels", self.summary, in_rows(tiles, 6) or [[]], captions=captions, across=6
            )
        ]

    def __str__(self) -> str:
        rows = [
            [example_name(self.data.train, n), label, other, f"{p:.0%}"]
            for n, label, other, p in self.worst()
        ]
        return (
            f"{self.summary}\n\n{table([['example', 'labelled', 'looks like', ''], *rows])}"
            if rows
            else self.summary
        )


@checked
def suspect_labels(data: Dataset, model: Model | None = None, *, seed: int = 0) -> Suspects:
    """Ranks the training labels by cross-validation. If `model` has a backbone, the judges use it too.

    Near-copies stay in one fold. A class with too few different examples is not judged.
    """
    backbone = model.backbone if model else None
    recipe = TRANSFER if backbone else _quick_recipe(data.train)
    present, labels = np.unique(data.train.labels, return_inverse=True)
    classes = tuple(data.classes[number] for number in present)
    examples = replace(data.train, labels=labels.astype(np.int32))
    folds = _folds(examples, seed)
    judged = np.flatnonzero(folds >= 0)
    if len(classes) < 2 or not len(judged):
        raise GlassnetError(f"{data.name} has too few different examples to judge its labels. Add more.")
    learner = Learner(classes, Settings(recipe, backbone=backbone, seed=seed), is_repeat=True)
    logits = np.zeros((len(examples), len(classes)), np.float32)
    for fold in np.unique(folds[judged]):
        judge = learner.fit(
            Splits.whole(examples.take(_training_indices(examples.labels, folds != fold, seed)))
        )
        unseen = np.flatnonzero(folds == fold)
        for block in np.array_split(unseen, len(unseen) // 10_000 + 1):
            logits[block] = judge.logits_of(examples.take(block))
    if len(judged) < len(examples):
        examples, logits = examples.take(judged), logits[judged]
    some = slice(None, None, len(logits) // 10_000 + 1)
    temperature = Calibration.fit(logits[some], examples.labels[some], recipe.loss).temperature
    source = f"{FOLDS}-fold cross-validation on {data.name}"
    answers = Evaluation(classes, examples, recipe.loss.probabilities(logits / temperature), source)
    return Suspects(data, judged, answers, recipe.name)


def _quick_recipe(examples: Split) -> Recipe:
    """A judge of a few hundred pictures is no better after 30 epochs, which take a step for every six."""
    if examples.inputs.ndim != 4:
        return MLP.override(min_steps=_JUDGE_STEPS)
    return FAST.override(min_steps=min(_JUDGE_STEPS, max(len(examples) // 6, _FEWEST_STEPS)))


def _training_indices(labels: NDArray[np.int32], allowed: NDArray[np.bool_], seed: int) -> Indices:
    """What one judge learns from: the `allowed` examples, or of a very large class a random part."""
    order, places = shuffled_by_class(labels, np.flatnonzero(allowed), seed)
    return np.sort(order[places < max(_MOST_EXAMPLES // (int(labels.max()) + 1), _MOST_OF_A_CLASS)])


def _folds(examples: Split, seed: int) -> Indices:
    """Each example's fold, or -1 if every judge must learn from it."""
    groups = find_groups(examples, warn=False)
    firsts = np.unique(groups, return_index=True)[1]
    is_small = np.bincount(examples.labels[firsts], minlength=int(examples.labels.max()) + 1) < FOLDS
    return np.where(is_small[examples.labels], -1, assign_folds(examples.labels, groups, FOLDS, seed))
